// The entry point 'tfjs-backend-xnnpack/onnx'.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
import { loadOnnxModel } from 'tfjs-backend-xnnpack/onnx';
import { packagedFiles, pathOf } from '../../../common/onnx/files.js';
import { OnnxGraph } from '../../../common/onnx/graph.js';
import { assertOutputsAgree, inputsFor } from '../../../common/onnx/tensors.js';
import { onOracle } from './oracle.js';

const graph = new OnnxGraph();
const [table, indices] = [graph.input(['n', 2]), graph.input(['m'], BigInt64Array)];
const rows = graph.op('Gather', [table, indices]);
const best = graph.op('ArgMax', [rows], { axis: 1, keepdims: 0 });
const lookup = graph.serialize(rows, [best, BigInt64Array]);

const values = [
  [1, 2],
  [4, 3],
];
const at = (...places) => tf.tensor1d(places, 'int32');

test('it starts the backend by itself, and a published file agrees with onnxruntime-web', async () => {
  const file = packagedFiles[2];
  const [path, inputs] = [await pathOf(file), inputsFor(file)];
  const model = await loadOnnxModel(path);
  assert.equal(tf.getBackend(), 'wasm');
  const y = model.predict(tf.tensor(inputs.x.data, inputs.x.dims));
  const actual = {
    [model.outputs[0].name]: { type: y.dtype, dims: y.shape, data: await y.data() },
  };
  assertOutputsAgree(actual, (await onOracle(path, [inputs]))[0]);
});

test('it takes pending tensors in each form, gives ordinary ones, and leaks nothing', async () => {
  const memory = () => [tf.memory().numTensors, tf.backend().numDataIds(), tf.memory().tensorBytes];
  const before = memory();
  const model = await loadOnnxModel(lookup);
  assert.deepEqual(model.inputs[0], { name: table, dtype: 'float32', shape: [-1, 2] });
  tf.tidy(() => {
    const x = tf.slice(tf.neg(tf.tile(tf.neg(values), [8, 1])), 0, 2);
    const [picked, places] = model.predict([x, at(1, 0, -1)]);
    assert.deepEqual(tf.add(picked, 1).arraySync(), [
      [5, 4],
      [2, 3],
      [5, 4],
    ]);
    assert.deepEqual([places.dtype, places.arraySync()], ['int32', [0, 1, 0]]);
    assert.deepEqual(model.execute({ [indices]: at(0), [table]: x }, best).arraySync(), [1]);
    assert.throws(() => model.predict(x), /a tensor for each of its inputs: input_0, input_1/);
    assert.throws(() => model.predict([x, x]), /'input_1' must be int32, not float32/);
    assert.throws(() => model.predict([x, at(2)]), /an index is outside/);
    assert.throws(() => model.execute([x, at(0)], 'none'), /no output 'none'/);
  });
  const inputs = [tf.tensor(values), at(1)];
  const pending = model.executeAsync(inputs, rows);
  tf.dispose(inputs);
  assert.deepEqual(await (await pending).array(), [[4, 3]]);
  (await pending).dispose();
  model.dispose();
  assert.deepEqual(memory(), before);
});

test('under jit, each call still sees its own arguments', async () => {
  const { jit } = await import('tfjs-backend-xnnpack');
  const model = await loadOnnxModel(lookup);
  const places = at(0);
  const jitted = jit((x) => tf.mul(model.execute([tf.add(x, 1), places], rows), 2));
  for (let call = 0; call < 5; call++) {
    assert.deepEqual(jitted(tf.fill([2, 2], call)).arraySync(), [[2 * call + 2, 2 * call + 2]]);
  }
});

test('an input of 8 bits takes pixels, and refuses what does not fit', async () => {
  const graph = new OnnxGraph();
  const before = tf.memory().tensorBytes;
  const pixels = graph.input(['rows', 'columns', 3], Uint8Array);
  const model = await loadOnnxModel(graph.serialize(graph.op('Cast', [pixels], { to: 1 })));
  tf.tidy(() => {
    const frame = { data: Uint8Array.of(0, 128, 255, 9), width: 1, height: 1 };
    assert.deepEqual(model.predict(tf.browser.fromPixels(frame)).arraySync(), [[[0, 128, 255]]]);
    for (const wrong of [-1, 256])
      assert.throws(
        () => model.predict(tf.reshape(at(0, wrong, 0), [1, 1, 3])),
        /do not fit uint8/,
      );
  });
  model.dispose();
  assert.equal(tf.memory().tensorBytes, before);
});

test('another backend may stay the active one', async () => {
  await tf.setBackend('cpu');
  const model = await loadOnnxModel(lookup);
  assert.equal(tf.getBackend(), 'cpu');
  const widened = tf.cast(tf.tensor(values, undefined, 'int32'), 'float32');
  assert.deepEqual(tf.neg(model.execute([widened, at(1)], rows)).arraySync(), [[-4, -3]]);
});
