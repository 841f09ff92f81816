// Which tensors the cache keeps packed copies of.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { jit } from 'tfjs-backend-xnnpack';
import { tf } from '../support/backend.js';

const shape = [256, 256];
const weightBytes = 4 * 256 * 256;

/** For each of three calls, whether the cache has gained a copy of the weights by its end. */
function cachedAfterEachCall(makeWeights, wrap = (multiply) => multiply) {
  const [x, weights] = [tf.randomNormal([32, 256]), tf.tidy(makeWeights)];
  weights.dataSync();
  const before = tf.memory().cacheBytes;
  const multiply = wrap((given) => tf.matMul(given, weights));
  const cached = [1, 2, 3].map(() => {
    tf.tidy(() => void multiply(x).dataSync());
    return tf.memory().cacheBytes - before >= weightBytes;
  });
  tf.dispose([x, weights]);
  return cached;
}

const uploaded = () => tf.randomNormal(shape);
const computed = () => tf.tanh(uploaded());

test('uploads and variables are packed once, at their first use', () => {
  assert.deepEqual(cachedAfterEachCall(uploaded), [true, true, true]);
  assert.deepEqual(
    cachedAfterEachCall(() => tf.variable(computed())),
    [true, true, true],
  );
});

test('a result that is held takes room in the cache only if it is used again', () => {
  assert.deepEqual(cachedAfterEachCall(computed), [false, true, true]);
  assert.equal(cachedAfterEachCall(computed, jit).at(-1), true);
});
