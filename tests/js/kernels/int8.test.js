// Products of marked weights. tests/sweep_int8.c checks their arithmetic to the bit.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onCpu, tf } from '../support/backend.js';
import { assertSame, evaluate, exact, sweep } from '../support/differential.js';
import { marked, request } from '../support/int8.js';
import { printedPlans } from '../support/plans.js';
import { Random } from '../support/random.js';

const isOurs = () => tf.getBackend() === 'wasm';

/** Fails unless the product really runs in 8 bits here. On cpu it stays in float32. */
function inInt8(weights, multiply) {
  const product = multiply(isOurs() ? marked(weights) : weights);
  assert.equal(request.taken.has(weights.dataId), isOurs());
  return product;
}

/**
 * Five standard deviations of a sum's error, for operands within ±1: an input's step is 2/127 at
 * most, and a weight's is seldom above 1/45.
 */
const toleranceAt = (depth) => ({ absolute: 5 * 0.0046 * Math.sqrt(depth), relative: 0 });

const epilogues = [
  (y) => y,
  (y, bias) => tf.relu6(tf.add(y, bias)),
  (y, bias, residual) => tf.add(tf.add(y, bias), residual),
  (y, bias) => tf.batchNorm(y, bias, tf.add(tf.abs(bias), 1), bias),
  (y, bias) => tf.tanh(tf.prelu(y, bias)),
];

sweep('matMul in int8', 60, (random) => {
  const rows = [...random.shape(random.int(0, 1), 1, 3), random.pick([1, 2, 3, 4, 7, 18])];
  const [depth, columns] = [random.int(64, 200), random.int(32, 70)];
  const transposed = random.chance();
  const special = () => ({ special: random.chance(0.2) ? 0.002 : 0 });
  const epilogue = random.pick(epilogues);
  return {
    inputs: [
      random.tensor([...rows, depth], 'float32', special()),
      random.tensor(transposed ? [columns, depth] : [depth, columns], 'float32', special()),
      random.tensor([columns]),
      random.tensor([...rows, columns]),
    ],
    run: (x, weights, ...rest) =>
      epilogue(
        inInt8(weights, (b) => tf.matMul(x, b, false, transposed)),
        ...rest,
      ),
    tolerance: toleranceAt(depth),
    transposed,
  };
});

sweep('1x1 convolution in int8', 8, (random) => {
  const [depth, columns] = [random.int(128, 150), random.int(128, 150)];
  const dataFormat = random.pick(['NHWC', 'NCHW']);
  const [batch, ...sides] = random.shape(3, 1, 4);
  const shape = dataFormat === 'NHWC' ? [batch, ...sides, depth] : [batch, depth, ...sides];
  return {
    inputs: [shape, [1, 1, depth, columns]].map((each) => random.tensor(each)),
    run: (x, weights) =>
      inInt8(weights, (filter) => tf.relu(tf.conv2d(x, filter, 1, 'same', dataFormat))),
    tolerance: toleranceAt(depth),
    dataFormat,
  };
});

test('each row and each column has a scale of its own', () => {
  const random = new Random(1);
  const [x, weights] = [random.tensor([5, 64]), random.tensor([64, 32])];
  // The largest row is past what the integer sums can be scaled by, and so stays in float32.
  const byRow = [[2 ** -60], [0], [1], [2 ** 60], [2 ** 100]];
  const byColumn = random.list(32, (column) => 2 ** (column - 20));
  const run = (a, b) => {
    const product = inInt8(tf.mul(b, byColumn), (scaled) => tf.matMul(tf.mul(a, byRow), scaled));
    return tf.divNoNan(tf.div(product, byColumn), byRow);
  };
  const [expected] = onCpu(() => evaluate(run, [x, weights]));
  assertSame(evaluate(run, [x, weights])[0], expected, toleranceAt(64));
});

test('a NaN in one row leaves the others as they were', () => {
  const random = new Random(1);
  const [x, weights] = [random.tensor([6, 64]), random.tensor([64, 32])];
  const run = (a, b) => inInt8(b, () => tf.matMul(a, b));
  const [before] = evaluate(run, [x, weights]);
  x.values[2 * 64 + 5] = NaN;
  before.values.fill(NaN, 2 * 32, 3 * 32);
  assertSame(evaluate(run, [x, weights])[0], before, exact);
});

test('other products of marked weights stay in float32', () => {
  const conv = (strides, pad) => (x, filter) => tf.conv2d(x, filter, strides, pad);
  const cases = [
    [[4, 63], [63, 32], tf.matMul],
    [[4, 64], [64, 31], tf.matMul],
    [[64, 4], [64, 32], (a, b) => tf.matMul(a, b, true)],
    [[2, 4, 64], [2, 64, 32], tf.matMul],
    [[1, 4, 4, 128], [3, 3, 128, 128], conv(1, 'same')],
    [[1, 4, 4, 128], [1, 1, 128, 128], conv(2, 'same')],
    [[1, 4, 4, 128], [1, 1, 128, 128], conv(1, 1)],
  ];
  for (const [left, right, multiply] of cases) {
    const inputs = [left, right].map((shape) => new Random(1).tensor(shape));
    const run = (x, weights) => {
      const product = multiply(x, marked(weights));
      assert.ok(!request.taken.has(weights.dataId), `[${left}] by [${right}]`);
      return product;
    };
    assertSame(evaluate(run, inputs)[0], evaluate(multiply, inputs)[0], exact);
  }
});

test('the plan names the path, and an unmarked weight goes back to float32', () => {
  tf.tidy(() => {
    const [x, weights] = [tf.ones([4, 64]), marked(tf.ones([64, 32]))];
    const plan = () => printedPlans(() => tf.matMul(x, weights).dataSync()).join('\n');
    assert.match(plan(), /matmul \[[\d,]+\] via int8/);
    request.weights.delete(weights.dataId);
    assert.doesNotMatch(plan(), /int8/);
  });
});
