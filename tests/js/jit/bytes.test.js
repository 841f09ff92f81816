// A recording fixes the dtypes in which its tensors are stored, and a photo's is not its tensor's.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { drawPixels, storingBytes } from '../support/bytes.js';
import { toTensor } from '../support/differential.js';
import { compareWithPlain, repeat } from '../support/jit.js';
import { Random } from '../support/random.js';

function image(seed, asBytes) {
  const make = () => toTensor(drawPixels(new Random(seed), [9, 8, 3]));
  return asBytes ? storingBytes(make) : make();
}

test('a function is replayed on bytes, on int32, and on each in turn', async () => {
  const { pattern } = await compareWithPlain(({ jit, see }) => {
    const captured = image(99, true);
    const fn = jit((x) => [
      tf.image.resizeBilinear(x, [4, 4]),
      tf.slice(x, [1, 2, 0], [3, 3, 3]),
      tf.concat([x, captured]),
      tf.add(tf.transpose(x), tf.transpose(captured)),
    ]);
    repeat(12, (call) => {
      const x = image(call, call < 4 || (call >= 8 && call % 2 === 0));
      // This leaves an int32 copy with the bytes, which a recording must not take for a constant.
      tf.transpose(x);
      see(fn(x));
    });
  });
  assert.match(pattern, /^..RR..RRRRRR$/);
});

test('a variable may hold bytes in one call and int32 in the next', () =>
  compareWithPlain(({ jit, see }) => {
    const variable = tf.variable(image(0, true));
    const fn = jit((x) => {
      const sum = tf.add(variable, x);
      variable.assign(tf.reverse(x));
      return sum;
    });
    repeat(14, (call) => see([fn(image(call, call < 5 || call > 10)), variable]));
  }));
