// Products and convolutions that are cut into pieces so that a read can pause. The values are small
// whole numbers, so every order of summation gives the sum of a naive loop.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { printedPlans } from '../support/plans.js';

/** Values from -2 to 2 that do not repeat soon. */
function wholeNumbers(count, seed) {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++)
    values[i] = ((Math.imul(i + seed, i + 0x9e3779b1) >>> 12) % 5) - 2;
  return values;
}

/** Compares some outputs, the first and the last among them, and the path that made them. */
function assertSamples(compute, path, naive, tolerance = 0) {
  let values;
  const plan = printedPlans(() => {
    values = tf.tidy(() => tf.tidy(compute).dataSync());
  });
  assert.match(plan.join('\n'), path);
  const samples = Math.min(values.length, 41);
  for (let i = 0; i < samples; i++) {
    const index = Math.round((i * (values.length - 1)) / Math.max(samples - 1, 1));
    const expected = naive(index);
    assert.ok(Math.abs(values[index] - expected) <= tolerance, `${index}: not ${expected}`);
  }
}

const products = [
  { rows: 24, depth: 150001, columns: 24, transposeA: true, path: /long_sums/ },
  { rows: 130, depth: 9001, columns: 70, transposeA: true, path: /long_sums/ },
  { rows: 3, depth: 400003, columns: 2, path: /long_sums/ },
  { rows: 2, depth: 2 ** 21 + 5, columns: 1, path: /dot_products/ },
  { rows: 2, depth: 9000, columns: 520, dtype: 'int32', path: /integer/ },
];

for (const { rows, depth, columns, transposeA = false, dtype = 'float32', path } of products) {
  test(`a product of ${rows} × ${depth} × ${columns} in ${dtype}`, () => {
    const [a, b] = [wholeNumbers(rows * depth, 1), wholeNumbers(depth * columns, 2)];
    const left = () => tf.cast(tf.tensor(a, transposeA ? [depth, rows] : [rows, depth]), dtype);
    const right = () => tf.cast(tf.tensor(b, [depth, columns]), dtype);
    function naive(index) {
      const [row, column] = [Math.floor(index / columns), index % columns];
      let sum = 0;
      for (let k = 0; k < depth; k++) {
        sum += a[transposeA ? k * rows + row : row * depth + k] * b[k * columns + column];
      }
      return sum;
    }
    assertSamples(() => tf.matMul(left(), right(), transposeA), path, naive);
  });
}

const convolutions = [
  { image: [1, 100000, 1], filter: [1, 1025, 1], path: /strips/ },
  { image: [1, 30, 40000], filter: [1, 2, 9], path: /igemm/ },
  { image: [24, 28, 256], filter: [3, 3, 250], path: /winograd.*shared_blocks/, tolerance: 0.1 },
];

for (const { image, filter, path, tolerance } of convolutions) {
  test(`a convolution of [${image}] with [${filter}]`, () => {
    const [[height, width, inputs], [tall, wide, outputs]] = [image, filter];
    const x = wholeNumbers(height * width * inputs, 3);
    const weights = wholeNumbers(tall * wide * inputs * outputs, 4);
    function naive(index) {
      const pixel = Math.floor(index / outputs);
      let sum = 0;
      for (let tap = 0; tap < tall * wide; tap++) {
        const row = Math.floor(pixel / width) + Math.floor(tap / wide) - ((tall - 1) >> 1);
        const column = (pixel % width) + (tap % wide) - ((wide - 1) >> 1);
        if (row < 0 || row >= height || column < 0 || column >= width) continue;
        for (let i = 0; i < inputs; i++) {
          const weight = weights[(tap * inputs + i) * outputs + (index % outputs)];
          sum += x[(row * width + column) * inputs + i] * weight;
        }
      }
      return sum;
    }
    const compute = () =>
      tf.conv2d(tf.tensor(x, image), tf.tensor(weights, [tall, wide, inputs, outputs]), 1, 'same');
    assertSamples(compute, path, naive, tolerance);
  });
}
