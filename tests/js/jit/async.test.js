import assert from 'node:assert/strict';
import { test } from 'node:test';
import { jit, whyNotReplayed } from 'tfjs-backend-xnnpack';
import { tf } from '../support/backend.js';
import { checkPattern, checkRefused, noise, repeat, repeatAsync } from '../support/jit.js';

const vector = (seed) => noise([12], seed);
const turn = () => new Promise(setImmediate);

test('an async function runs plainly', () =>
  checkRefused(/async/, async ({ jit, see }) => {
    let gain = 0;
    const fn = jit(async (x) => {
      await turn();
      return tf.mul(x, gain++ >> 2);
    });
    await repeatAsync(6, async (call) => see(await fn(vector(call))));
  }));

test('an async function that returns its argument returns a clone', async () => {
  const x = vector(0);
  (await jit(async (given) => given)(x)).dispose();
  assert.equal(x.isDisposed, false);
  x.dispose();
});

test('a function that waits does not keep others from being recorded', () =>
  checkPattern('..RR', ({ jit, see }) => {
    jit(() => new Promise(() => {}))();
    const other = jit((x) => tf.neg(x));
    repeat(4, (call) => see(other(vector(call))));
  }));

test('a rejection passes through', () =>
  assert.rejects(jit(() => Promise.reject(new Error('no data')))(), /no data/));

test('the read of a replay lets the event loop turn', async () => {
  const x = noise([700, 700], 0);
  const fn = jit((given) => tf.tidy(() => tf.matMul(tf.matMul(given, given), given)));
  repeat(3, () => fn(x).dispose());
  let hasTurned = false;
  turn().then(() => {
    hasTurned = true;
  });
  await fn(x).data();
  assert.deepEqual([whyNotReplayed(fn), hasTurned], [null, true]);
});

test('a function outlives its backend', async () => {
  const fn = jit((x) => tf.add(x, tf.range(0, 12)));
  const check = () => {
    const results = repeat(3, (call) => fn(tf.fill([12], call)).dataSync()[1]);
    assert.deepEqual([results, whyNotReplayed(fn)], [[1, 2, 3], null]);
  };
  check();
  const factory = tf.findBackendFactory('wasm');
  tf.removeBackend('wasm');
  tf.registerBackend('wasm', factory);
  await tf.setBackend('wasm');
  check();
});
