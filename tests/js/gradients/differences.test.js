// A gradient is the derivative of what the forward op computes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { forEachSeed } from '../support/differential.js';
import { checkGradients } from '../support/finite-differences.js';
import { Random } from '../support/random.js';
import { cases } from './cases.js';

// The engine takes what tf.losses.softmaxCrossEntropy saves for a leak. The check has its own count.
tf.env().set('IS_TEST', false);

for (const [name, draw] of Object.entries(cases)) {
  test(`the gradient of ${name}`, () =>
    forEachSeed(name, 60, draw, ({ inputs, run }, random) => checkGradients(random, inputs, run)));
}

test('the cases reach every kernel that has a gradient', async () => {
  const { kernelNames } = await tf.profile(() => {
    for (const draw of Object.values(cases)) {
      for (let seed = 0; seed < 5; seed++) {
        const { inputs, run } = draw(new Random(seed));
        tf.tidy(() => void run(...inputs.map(({ values, shape }) => tf.tensor(values, shape))));
      }
    }
  });
  const missed = tf
    .getKernelsForBackend('wasm')
    .map(({ kernelName }) => kernelName)
    .filter((name) => tf.getGradient(name) && !kernelNames.includes(name));
  // The engine takes only real gradients, which a complex input cannot have.
  assert.deepEqual(missed, ['ComplexAbs']);
});
