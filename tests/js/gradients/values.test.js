// Values that differences cannot check, and the right ones for the specs of tfjs-core that are left out.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { layers, sequential } from '@tensorflow/tfjs-layers';
import { tf } from '../support/backend.js';
import { check, sweep } from '../support/differential.js';
import { checkGradients } from '../support/finite-differences.js';
import { coordinates, flatIndex } from '../support/naive.js';
import { Random } from '../support/random.js';

function checkGradient(run, x, dy, values) {
  check({ inputs: dy ? [x, dy] : [x], run: tf.grad(run), reference: () => ({ ...x, values }) });
}

const vector = (...values) => ({ shape: [values.length], values });

test('mirrorPad adds up what the mirror images receive', () => {
  const dy = vector(10, 20, 30, 40, 50, 60);
  const padded = (x) => tf.mirrorPad(x, [[2, 1]], 'reflect');
  for (const run of [padded, (x) => tf.clone(padded(tf.clone(x)))]) {
    checkGradient(run, vector(1, 2, 3), dy, [30, 120, 60]);
  }
});

test('avgPool divides by the cells that lie inside the input', () => {
  const x = { shape: [3, 3, 1], values: Array(9).fill(0) };
  const dy = { shape: [4, 2, 1], values: [0, 3, 0, 6, 0, 9, 0, 12] };
  const pad = [
    [0, 0],
    [1, 2],
    [0, 1],
    [0, 0],
  ];
  // The windows of the last column hold 4, 6, 4 and 2 cells.
  const rows = [3 / 4 + 6 / 6, 3 / 4 + 6 / 6 + 9 / 4, 6 / 6 + 9 / 4 + 12 / 2];
  const expected = rows.flatMap((share) => [0, share, share]);
  checkGradient((input) => tf.avgPool(input, 3, 1, pad), x, dy, expected);
});

sweep('equal extremes share the gradient of max and min', 60, (random) => {
  const [name, shape] = [random.pick(['max', 'min']), random.shape(random.int(1, 4), 1, 3)];
  const axes = [...shape.keys()].filter((axis) => axis === 0 || random.chance());
  const kept = shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const x = { ...random.tensor(shape, 'int32', { low: 0, high: 2 }), dtype: 'float32' };
  const dy = random.tensor(kept);
  const groups = coordinates(shape).map((at) =>
    flatIndex(
      kept,
      at.map((i, axis) => i % kept[axis]),
    ),
  );
  const values = x.values.map((value, at) => {
    const peers = x.values.filter((_, other) => groups[other] === groups[at]);
    const ties = peers.filter((peer) => peer === value).length;
    return value === Math[name](...peers) ? dy.values[groups[at]] / ties : 0;
  });
  const keepDims = random.chance();
  const run = tf.grad((input) => tf.reshape(tf[name](input, axes, keepDims), kept));
  return { name, axes, inputs: [x, dy], run, reference: () => ({ shape, values }) };
});

test('the first of equal cells takes the gradient of a max pool', () => {
  const x = { shape: [2, 2, 2, 1], values: Array(8).fill(1) };
  checkGradient((input) => tf.maxPool(input, 2, 2, 'valid'), x, null, [1, 0, 0, 0, 1, 0, 0, 0]);
  checkGradient((input) => tf.maxPool3d(input, 2, 2, 'valid'), x, null, [1, 0, 0, 0, 0, 0, 0, 0]);
});

test('abs has no slope at zero', () => {
  checkGradient(tf.abs, vector(-2, 0, 3), null, [-1, 0, 1]);
});

test('empty tensors have empty gradients', () => {
  const ops = [
    (x) => tf.sum(x, 0),
    (x) => tf.mean(x, 1),
    (x) => tf.tile(x, [2, 2]),
    (x) => tf.gather(x, [1], 1),
    (x) => tf.matMul(tf.reshape(x, [2, 0, 3]), tf.ones([3, 2])),
  ];
  for (const run of ops) checkGradient(run, { shape: [0, 3], values: [] }, null, []);
});

test('the gradients of sum, mean and tile take a few kernels, and upload no tensor of ones', async (t) => {
  const x = tf.ones([40, 50]);
  const write = t.mock.method(tf.backend(), 'write');
  const gradient = tf.grad((input) => tf.sum(tf.mean(tf.tile(input, [30, 20]), 1)));
  const { kernels } = await tf.profile(() => gradient(x).dispose());
  assert.ok(kernels.length < 20, `${kernels.length} kernels ran`);
  assert.ok(write.mock.calls.every(({ arguments: [values] }) => values.length === 1));
});

test('a step over a frozen base holds few of its activations at once', async () => {
  const shape = [16, 64, 64, 32];
  const conv = (rest) => layers.conv2d({ filters: 32, kernelSize: 1, ...rest });
  const frozen = Array.from({ length: 40 }, (_, index) =>
    conv({ activation: 'relu', trainable: false, ...(index === 0 && { batchInputShape: shape }) }),
  );
  const head = [conv(), layers.batchNormalization(), layers.globalAveragePooling2d({})];
  const model = sequential({ layers: [...frozen, ...head] });
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  const [x, y] = [tf.ones(shape), tf.zeros([16, 32])];
  const { tensorBytes } = tf.memory();
  await model.trainOnBatch(x, y);
  await Promise.all(model.getWeights(true).map((weight) => weight.data()));
  const activations = (tf.memory().peakTensorBytes - tensorBytes) / (4 * x.size);
  assert.ok(activations < 10, `${activations} were held`);
  tf.dispose([x, y]);
});

for (const [name, shape, config] of [
  ['conv1d', [2, 9, 2], { filters: 2, kernelSize: 2, dilationRate: 4, padding: 'same' }],
  ['conv2d', [1, 7, 7, 2], { filters: 2, kernelSize: 3, dilationRate: 2 }],
  ['conv2d', [1, 7, 7, 2], { filters: 2, kernelSize: 3, dilationRate: 2, activation: 'elu' }],
  ['separableConv2d', [1, 7, 7, 2], { filters: 2, kernelSize: 3, dilationRate: 3 }],
  ['conv3dTranspose', [1, 2, 2, 2, 2], { filters: 2, kernelSize: 2, strides: 2 }],
  ['batchNormalization', [3, 2, 4, 4], { axis: 1 }],
  ['layerNormalization', [2, 3, 5], {}],
  ['layerNormalization', [2, 3, 5], { scale: false, center: false }],
  ['upSampling2d', [1, 3, 3, 2], { interpolation: 'bilinear' }],
  ['thresholdedReLU', [2, 3], { theta: -2 }],
]) {
  test(`the layer ${name} ${JSON.stringify(config)} trains`, () => {
    const [layer, random] = [layers[name](config), new Random(1)];
    layer.apply(tf.zeros(shape));
    checkGradients(random, [random.tensor(shape)], (x) => layer.apply(x, { training: true }));
  });
}
