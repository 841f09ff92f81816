// Each spelling of a norm becomes one step, which gives what the separate ops give.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { layers } from '@tensorflow/tfjs-layers';
import { onCpu, tf } from '../support/backend.js';
import { assertSame, evaluate, sweep } from '../support/differential.js';
import { planAndRun, spoiled } from '../support/fusion.js';
import { eager } from '../support/plans.js';
import { Random } from '../support/random.js';

const epsilon = 1e-5;
const tolerance = { absolute: 2e-5, relative: 2e-5 };
const mean = (x) => tf.mean(x, -1, true);
const centered = (x) => tf.sub(x, mean(x));
const padded = (squares) => tf.add(mean(squares), epsilon);
const affine = (y, gain, offset) => tf.add(tf.mul(y, gain), offset);

function kerasLayer(x, gain, offset, options) {
  const layer = layers.layerNormalization({ epsilon, ...options });
  // Stands in for the variables that the layer would build.
  Object.assign(layer, { gamma: { read: () => gain }, beta: { read: () => offset } });
  layer.axis = [x.rank - 1];
  return layer.call(x, {});
}

function foldedMean(x, gain, offset) {
  const center = mean(x);
  const inverse = tf.rsqrt(padded(tf.squaredDifference(x, center)));
  const factor = gain ? tf.mul(inverse, gain) : inverse;
  return tf.add(tf.mul(x, factor), tf.sub(offset, tf.mul(center, factor)));
}

/** Each has the step that it should become, and a function of x, a gain and an offset. */
const spellings = {
  'tf.moments and rsqrt': [
    'layer_norm(multiply, add)',
    (x, gain, offset) => {
      const moments = tf.moments(x, -1, true);
      const inverse = tf.rsqrt(tf.add(moments.variance, epsilon));
      return affine(tf.mul(tf.sub(x, moments.mean), inverse), gain, offset);
    },
  ],
  "PyTorch's export": [
    'layer_norm(multiply, add)',
    (x, gain, offset) => {
      const d = centered(x);
      return affine(tf.div(d, tf.sqrt(padded(tf.pow(d, 2)))), gain, offset);
    },
  ],
  'the sentence encoder': [
    'layer_norm(add)',
    (x, gain, offset) => {
      const d = centered(x);
      return tf.add(tf.mul(tf.mul(gain, tf.rsqrt(padded(tf.square(d)))), d), offset);
    },
  ],
  'the gain before the division': [
    'layer_norm(add)',
    (x, gain, offset) => {
      const d = centered(x);
      return tf.add(tf.div(tf.mul(gain, d), tf.pow(padded(tf.mul(d, d)), 0.5)), offset);
    },
  ],
  'means without their axis': [
    'layer_norm',
    (x) => {
      const moments = tf.moments(x, -1);
      const deviation = tf.expandDims(tf.sqrt(tf.add(epsilon, moments.variance)), -1);
      return tf.mul(tf.reciprocal(deviation), tf.sub(x, tf.expandDims(moments.mean, -1)));
    },
  ],
  "TensorFlow's batch_normalization": ['layer_norm', foldedMean],
  'the same without a gain': ['layer_norm', (x, _, offset) => foldedMean(x, null, offset)],
  'tf.layers.layerNormalization': ['layer_norm', kerasLayer],
  'that layer without a scale': ['layer_norm', (...args) => kerasLayer(...args, { scale: false })],
  'that layer without an offset': [
    'layer_norm',
    (...args) => kerasLayer(...args, { center: false }),
  ],
  'an RMS norm': [
    'rms_norm(multiply)',
    (x, gain) => tf.mul(gain, tf.mul(x, tf.rsqrt(padded(tf.square(x))))),
  ],
  'an RMS norm by a power': [
    'rms_norm',
    (x, gain) => tf.mul(tf.mul(x, gain), tf.pow(padded(tf.pow(x, 2)), -0.5)),
  ],
  'an RMS norm without an epsilon, and a residual': [
    'rms_norm + add',
    (x) => tf.add(tf.mul(x, tf.div(1, tf.sqrt(mean(tf.square(x))))), x),
  ],
};

const shapes = [
  [1, 1, 64],
  [2, 3, 16],
  [5, 37],
  [2, 1100],
];

function drawInputs(random, shape, [x, gain, offset] = [1, 1, 1]) {
  const of = (dims, high) => random.tensor(dims, 'float32', { low: -high, high });
  return [of(shape, x), of(shape.slice(-1), gain), of(shape.slice(-1), offset)];
}

function checkAgainstCpu(run, inputs) {
  const { result, steps } = planAndRun(run, inputs);
  assertSame(result, onCpu(() => evaluate(run, inputs))[0], tolerance);
  return steps;
}

for (const [name, [step, run]] of Object.entries(spellings)) {
  test(`${name} is one step`, () => {
    const random = new Random(1);
    for (const shape of shapes) {
      const inputs = drawInputs(random, shape);
      const steps = checkAgainstCpu(run, inputs);
      // A single row is as large as an offset, and so is its residual.
      assert.deepEqual(steps, [shape[1] === 1 ? step.replace(' + add', '(add)') : step]);
      for (let i = 0; i < 3; i++) checkAgainstCpu(run, spoiled(random, inputs));
    }
  });

  test(`${name} overflows and underflows as the separate ops do`, () => {
    const exponents = [-44, -30, -21, -10, 0, 10, 17, 19.2, 21, 30, 36, 38.2];
    for (let seed = 0; seed < 60; seed++) {
      const random = new Random(seed);
      const sizes = random.list(3, () => 10 ** random.pick(exponents));
      const inputs = drawInputs(random, [3, 64], sizes);
      // A constant row has no variance, if its sum is exact.
      inputs[0].values.fill(2 ** Math.floor(Math.log2(sizes[0])), 0, 64);
      const [unfused] = eager(() => evaluate(run, inputs));
      const { result } = planAndRun(run, inputs);
      for (let first = 0; first < 3 * 64; first += 64) {
        const row = ({ values }) => ({
          shape: [64],
          dtype: 'float32',
          values: values.slice(first, first + 64),
        });
        const largest = Math.max(...row(unfused).values.filter(Number.isFinite).map(Math.abs));
        const absolute = 1e-6 * largest + 1e-44 * Math.max(1e3, sizes[1] * 1e3);
        assertSame(row(result), row(unfused), { absolute, relative: 0 });
      }
    }
  });
}

test('a row may span several axes, as in a group norm', () => {
  const run = (x, gain) => {
    const { mean, variance } = tf.moments(x, [2, 3], true);
    return tf.sigmoid(tf.mul(tf.div(tf.sub(x, mean), tf.sqrt(tf.add(variance, epsilon))), gain));
  };
  const random = new Random(2);
  for (const gain of [[3, 1, 1], [5], [4, 5]]) {
    const inputs = [random.tensor([2, 3, 4, 5]), random.tensor(gain)];
    assert.deepEqual(checkAgainstCpu(run, inputs), ['layer_norm + multiply + sigmoid']);
  }
});

/** The inputs are square, so that an operand can broadcast along the wrong axis. */
const lookalikes = {
  'a mean down the columns': (x) => tf.div(x, tf.sqrt(tf.mean(tf.square(x), 0, true))),
  'a mean of rows that broadcasts over columns': (x) =>
    tf.mul(x, tf.rsqrt(tf.mean(tf.square(x), 1))),
  'a mean of columns that broadcasts over rows': (x) =>
    tf.mul(x, tf.rsqrt(tf.expandDims(tf.mean(tf.square(x), 0), 1))),
  'a sum': (x) => tf.mul(x, tf.rsqrt(tf.sum(tf.square(x), 1, true))),
  "another tensor's deviation": (x, y) => tf.mul(y, tf.rsqrt(padded(tf.square(x)))),
  'a centered deviation of what is not centered': (x) =>
    tf.mul(x, tf.rsqrt(padded(tf.square(centered(x))))),
  "another tensor's mean": (x, y) =>
    tf.mul(tf.sub(x, mean(y)), tf.rsqrt(padded(tf.square(centered(x))))),
  'a fourth power': (x) => tf.mul(x, tf.rsqrt(padded(tf.pow(x, 4)))),
  'a product with the deviation': (x) => tf.mul(x, tf.sqrt(padded(tf.square(x)))),
  'the deviation over x': (x) => tf.div(tf.sqrt(padded(tf.square(x))), x),
  'a gain for each row': (x, y) =>
    tf.mul(x, tf.mul(tf.rsqrt(padded(tf.square(x))), tf.slice(y, [0, 0], [16, 1]))),
  'an epsilon for each row': (x, y) =>
    tf.mul(x, tf.rsqrt(tf.add(mean(tf.square(x)), mean(tf.abs(y))))),
};

for (const [name, run] of Object.entries(lookalikes)) {
  test(`${name} is no norm`, () => {
    const random = new Random(3);
    const steps = checkAgainstCpu(run, [random.tensor([16, 16]), random.tensor([16, 16])]);
    assert.doesNotMatch(steps.join(), /_norm/);
  });
}

test('a plan is not replayed with another epsilon', () => {
  const inputs = [new Random(4).tensor([2, 16])];
  for (const pad of [1, 2]) {
    const run = (x) => tf.mul(x, tf.rsqrt(tf.add(mean(tf.square(x)), pad)));
    assert.deepEqual(checkAgainstCpu(run, inputs), ['rms_norm']);
  }
});

sweep('a row of equal values normalizes to zeros, however small epsilon is', 60, (random) => {
  const shape = [random.int(1, 20), random.pick([7, 16, 100, 384, 768, 5000, 20000])];
  const run = (column) => {
    const x = tf.broadcastTo(column, shape);
    const { mean, variance } = tf.moments(x, -1, true);
    return tf.max(tf.abs(tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, 1e-12)))));
  };
  const inputs = [random.tensor([shape[0], 1], 'float32', { low: -10, high: 10 })];
  return { shape, inputs, run, reference: () => ({ shape: [], values: [0] }) };
});
