// Seeded clients share a backend and its weights. Each has its own failures and disposals, and gets
// what it would get alone on cpu.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { tf } from '../support/backend.js';
import { assertSame, toData } from '../support/differential.js';
import { Random } from '../support/random.js';
import {
  afterLongWork,
  drawWeights,
  operations,
  program,
  tolerance,
  tooLarge,
} from '../support/random-programs.js';
import { flags } from '../support/settings.js';

const clientCount = 8;
const readLater = async (tensor) => {
  const { shape, dtype } = tensor;
  return { shape, dtype, values: [...(await tensor.data())] };
};

/** What only the backend under test is put through. None of it changes what a client reads. */
const trials = {
  delay: afterLongWork,
  /** Returns a sibling of `x` that cannot be computed. */
  doom: (x) => flags.WASM_DEFERRED_EXECUTION && tf.add(x, tf.max(tooLarge())),
};
const noTrials = { delay: tf.clone, doom: () => false };

function clientActions(shared, { delay, doom }, { random, pick, reads, weights }, failures) {
  const withShared = (x) => random.pick(operations)(x, { pick, random, weights: shared });
  const request = () => tf.tidy(() => delay(withShared(pick()), random.pick([0, 0, 1, 6])));
  const expectFailure = (doomed) => {
    if (doomed) failures.push(assert.rejects(doomed.data(), /out of memory/));
  };
  return [
    () => {
      const result = request();
      reads.push(readLater(result));
      result.dispose();
    },
    () => {
      const result = request();
      reads.push(readLater(result), toData(result));
      result.dispose();
    },
    async () => {
      const unread = request();
      await turn();
      unread.dispose();
    },
    () => {
      const [result, doomed] = tf.tidy(() => {
        const trunk = tf.tanh(withShared(pick()));
        return [doom(trunk), tf.neg(trunk)].reverse();
      });
      if (random.chance()) expectFailure(doomed);
      reads.push(readLater(result));
      tf.dispose([result, doomed || []]);
    },
    () => {
      // The failed assignment is reported and undone, so the variable reads as it does on cpu.
      const doomed = tf.tidy(() => doom(weights.vector) || undefined);
      if (doomed === undefined) return;
      weights.vector.assign(doomed);
      assert.throws(() => doomed.dataSync(), /keep their earlier values/);
      doomed.dispose();
    },
    () => Promise.all(reads),
    turn,
    turn,
  ];
}

async function runClient(seed, shared, ordeals) {
  const failures = [];
  const steps = program(seed, 16, (tools) => clientActions(shared, ordeals, tools, failures));
  let step = steps.next();
  for (; !step.done; step = steps.next()) await step.value;
  await Promise.all(failures);
  return Promise.all(step.value);
}

async function runClients(seed, ordeals) {
  // These are pending when the first client needs them.
  const shared = tf.tidy(() => {
    const { vector, ...filters } = drawWeights(new Random(seed)).weights;
    const entries = Object.entries({ vector, ...filters }).map(([name, w]) => [name, tf.neg(w)]);
    vector.dispose();
    return Object.fromEntries(entries);
  });
  const seeds = Array.from({ length: clientCount }, (_, client) => seed * clientCount + client);
  const reads = await Promise.all(seeds.map((each) => runClient(each, shared, ordeals)));
  tf.dispose(shared);
  return reads.flat();
}

test('clients with their own failures and disposals agree with cpu and leak nothing', async () => {
  for (let seed = 0; seed < 12; seed++) {
    try {
      await tf.setBackend('cpu');
      const expected = await runClients(seed, noTrials);
      await tf.setBackend('wasm');
      const actual = await runClients(seed, trials);
      assert.equal(actual.length, expected.length);
      for (const [index, read] of expected.entries()) assertSame(actual[index], read, tolerance);
      const { numTensors, tensorBytes, pendingOps } = tf.memory();
      assert.deepEqual([numTensors, tensorBytes, pendingOps], [0, 0, 0]);
    } catch (cause) {
      throw new Error(`seed ${seed}: ${cause.message}`, { cause });
    }
  }
});
