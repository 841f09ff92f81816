// Rows that are cut into rounds or pieces, so that a read can pause, at sizes where that happens.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { check } from '../support/differential.js';
import { Random } from '../support/random.js';

const random = new Random(1);
const close = { absolute: 1e-4, relative: 1e-4 };

const cases = {
  topk: [[[2, 150001]], (x) => [3, 50000, 150001].map((k) => tf.topk(x, k).values)],
  argMax: [[[17001, 260]], (x) => [tf.argMax(x), tf.argMin(tf.reshape(x, [-1]))]],
  'a filter as large as its input': [
    [
      [1, 257, 256, 2],
      [256, 256, 2, 3],
    ],
    (x, filter) => [tf.conv2d, tf.depthwiseConv2d].map((op) => tf.relu(op(x, filter, 1, 'valid'))),
    { absolute: 0.05 },
  ],
};

for (const [name, [shapes, run, tolerance = close]] of Object.entries(cases)) {
  test(`${name} agrees with cpu on a long row`, () => {
    check({ inputs: shapes.map((shape) => random.tensor(shape)), run, tolerance });
  });
}

test('the FFT of a long row of any length finds its one frequency', () => {
  const [length, frequency] = [100003, 12345];
  const angles = Float64Array.from({ length }, (_, i) => (2 * Math.PI * frequency * i) / length);
  const magnitudes = tf.tidy(() => {
    const [re, im] = [Math.cos, Math.sin].map((part) => tf.tensor(Float32Array.from(angles, part)));
    return tf.abs(tf.spectral.fft(tf.complex(re, im))).dataSync();
  });
  const errors = magnitudes.map((value, i) => Math.abs(value - (i === frequency ? length : 0)));
  assert.ok(errors.every((error) => error < 0.02));
});

test('non-max suppression goes on from one round to the next', () => {
  // Box i + 1 lies on box i for each even i, and the scores fall.
  const count = 4000;
  const boxes = Array.from({ length: count }, (_, i) => [i >> 1, 0, (i >> 1) + 1, 1]);
  const scores = boxes.map((_, i) => count - i);
  const selected = tf.tidy(() => tf.image.nonMaxSuppression(boxes, scores, count).arraySync());
  assert.deepEqual(
    selected,
    Array.from({ length: count / 2 }, (_, i) => 2 * i),
  );
});
