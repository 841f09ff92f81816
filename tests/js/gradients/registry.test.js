// Our gradients serve this backend alone, however it and the gradients of TensorFlow.js are loaded.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inFreshNode } from '../support/node-process.js';

/** Takes the steps in order, and gives two gradients on each backend, or the error. */
async function gradientsAfter(tf, steps) {
  const ours = { name: 'wasm' };
  const actions = {
    cpu: () => import('@tensorflow/tfjs-backend-cpu'),
    layers: () => import('@tensorflow/tfjs-layers'),
    index: () => import('tfjs-backend-xnnpack'),
    external: () => import('tfjs-backend-xnnpack/external'),
    registerOn: async () => (await import('tfjs-backend-xnnpack/register')).registerOn(tf),
    start: () => tf.setBackend('wasm'),
    // As tfjs-node-xnnpack does.
    rename() {
      ours.name = 'renamed';
      tf.copyRegisteredKernels('wasm', ours.name);
      tf.registerBackend(ours.name, tf.findBackendFactory('wasm'));
    },
    override: () =>
      tf.registerGradient({
        kernelName: 'MirrorPad',
        gradFunc: () => ({ x: () => tf.fill([3], 7) }),
      }),
  };
  for (const step of ['cpu', ...steps]) await actions[step]();

  const attempt = (run, x) => {
    try {
      return [...tf.grad(run)(x).dataSync()];
    } catch (error) {
      return error.message.match(/not yet supported|not found/)?.[0] ?? error.message;
    }
  };
  const results = [];
  for (const name of ['cpu', ours.name, 'cpu']) {
    await tf.setBackend(name);
    const conv = { filter: tf.ones([1, 2, 1, 1]), strides: 1, pad: 'valid', dilations: 2 };
    results.push([
      attempt((x) => tf.mirrorPad(x, [[2, 1]], 'reflect'), tf.ones([3])),
      attempt((x) => tf.fused.conv2d({ x, ...conv }), tf.ones([1, 1, 3, 1])),
    ]);
  }
  return results;
}

const resultsOf = async (steps) => (await inFreshNode(gradientsAfter, [steps.split(' ')])).result;

const right = [
  [1, 3, 2],
  [1, 0, 1],
];
const stock = [[1, 1, 1], 'not yet supported'];

for (const steps of [
  'layers index',
  'index layers',
  'index start layers',
  'layers external',
  'registerOn layers',
  'layers index rename',
]) {
  test(`after ${steps}, this backend has our gradients and cpu keeps its own`, async () => {
    assert.deepEqual(await resultsOf(steps), [stock, right, stock]);
  });
}

test('without the gradients of TensorFlow.js, cpu still has none', async () => {
  const none = ['not found', 'not yet supported'];
  assert.deepEqual(await resultsOf('index'), [none, right, none]);
});

for (const steps of [
  'layers index override',
  'index layers override',
  'index layers start override',
]) {
  test(`after ${steps}, the app's own gradient stays`, async () => {
    const mirrored = (await resultsOf(steps)).map(([gradient]) => gradient);
    assert.deepEqual(mirrored, Array(3).fill([7, 7, 7]));
  });
}
