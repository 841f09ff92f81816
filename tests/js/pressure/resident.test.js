// Long runs must not grow: every cache and queue has a bound.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { Random } from '../support/random.js';

const limit = 64 * 2 ** 20;

/** The first tenth of the steps warm up the JavaScript engine, whose own heap grows at first. */
function assertBounded(steps, step) {
  const { heapBytes, numTensors } = tf.memory();
  for (let i = 0; i < steps / 10; i++) step(i);
  const before = process.memoryUsage.rss();
  for (let i = 0; i < steps; i++) step(i);
  const growth = process.memoryUsage.rss() - before;
  assert.ok(growth < limit, `resident memory grew by ${growth} bytes`);
  assert.ok(
    tf.memory().heapBytes - heapBytes < limit,
    `the heap is ${tf.memory().heapBytes} bytes`,
  );
  assert.equal(tf.memory().numTensors, numTensors);
}

test('5,000 convolutions of changing shapes', () => {
  const random = new Random(1);
  const weights = tf.ones([9 * 64 * 64]);
  const filterShapes = [1, 2, 4, 8, 16, 32, 64].flatMap((channels) => [
    [3, 3, channels, -1],
    [1, 1, 9 * channels, -1],
  ]);
  assertBounded(5000, (i) =>
    tf.tidy(() => {
      // Some filters outlive the step, and so may stay in the cache.
      const filter =
        i % 8 === 0
          ? tf.reshape(weights, random.pick(filterShapes.slice(6)))
          : tf.ones([3, 3, ...random.shape(2, 1, 48)]);
      const [height, width, channels] = filter.shape;
      const x = tf.ones([1, ...random.shape(2, 3, 24), channels]);
      const [sum] = tf.conv2d(x, filter, 1, 'valid').dataSync();
      assert.equal(Math.round(sum), height * width * channels);
    }),
  );
  weights.dispose();
});

for (const [name, readEvery] of [
  ['read now and then', 1000],
  ['never read', Infinity],
]) {
  test(`a million small ops that are ${name}`, () => {
    const one = tf.ones([4]);
    let count = tf.zeros([4]);
    assertBounded(1_000_000, (i) => {
      const previous = count;
      count = tf.add(previous, one);
      previous.dispose();
      if ((i + 1) % readEvery === 0) count.dataSync();
    });
    assert.equal(count.dataSync()[0], 1_100_000);
    tf.dispose([one, count]);
  });
}
