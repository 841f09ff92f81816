import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { drawPixels, storingBytes } from '../support/bytes.js';
import { toData, toTensor } from '../support/differential.js';
import { deferred } from '../support/plans.js';
import { Random } from '../support/random.js';

test('a variable gets its bytes back when its next value runs out of memory', () =>
  deferred(() => {
    const pixels = drawPixels(new Random(1), [40]);
    const variable = tf.tidy(() => tf.variable(storingBytes(() => toTensor(pixels))));
    tf.tidy(() => {
      const tooLarge = tf.tile(tf.expandDims(tf.square(variable)), [26_840_000, 1]);
      variable.assign(tf.sum(tooLarge, 0));
    });
    assert.throws(() => variable.dataSync(), /out of memory.*keep their earlier values/);
    assert.deepEqual(toData(variable), pixels);
    variable.dispose();
  }));
