// Seeded programs agree with cpu: plainly, with reads under way, and under jit.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { disposeRecordings, jit, whyNotReplayed } from 'tfjs-backend-xnnpack';
import { onCpu, tf } from '../support/backend.js';
import { assertSame, toData, withoutLeaks } from '../support/differential.js';
import { Random } from '../support/random.js';
import {
  afterLongWork,
  channels,
  drawWeights,
  operations,
  program,
  shape,
  tolerance,
} from '../support/random-programs.js';
import { startsEarly } from '../support/settings.js';

function runProgram(seed, length) {
  const steps = program(seed, length);
  for (;;) {
    const { done, value } = steps.next();
    if (done) return value;
  }
}

function checkProgram(seed, length, repeats) {
  const expected = onCpu(() => runProgram(seed, length));
  for (let repeat = 0; repeat < repeats; repeat++) {
    const actual = withoutLeaks(() => runProgram(seed, length));
    for (const [index, read] of expected.entries()) assertSame(actual[index], read, tolerance);
    assert.equal(tf.memory().tensorBytes, 0);
  }
}

test('random programs agree with cpu and leak nothing', () => {
  for (let seed = 0; seed < 200; seed++) {
    try {
      // A third run starts early, and a shorter one then ends where that is not expected.
      checkProgram(seed, 25, startsEarly ? 3 : 1);
      if (startsEarly) checkProgram(seed, seed % 25, 1);
    } catch (cause) {
      throw new Error(`seed ${seed}: ${cause.message}`, { cause });
    }
  }
});

/** The same programs, with reads that are under way while they go on. */
async function runInterleaved(seed, isLong) {
  const held = [];
  const startRead = (tensor) => {
    const { shape, dtype } = tensor;
    const source = isLong ? tf.tidy(() => afterLongWork(tensor)) : tensor;
    if (isLong) held.push(source);
    return source.data().then((values) => ({ shape, dtype, values: [...values] }));
  };
  const steps = program(seed, 30, ({ pick, reads, weights }) => [
    () => void reads.push(startRead(pick())),
    () => void reads.push(startRead(weights.vector)),
    () => void reads.push(startRead(pick())),
    () => new Promise(setImmediate),
    () => new Promise((resolve) => setTimeout(resolve)),
    () => {
      const tensor = pick();
      if (isLong) onCpu(() => tf.neg(tensor).dispose());
    },
  ]);
  for (;;) {
    const { done, value } = steps.next();
    if (!done) {
      await value;
      continue;
    }
    tf.dispose(held);
    return Promise.all(value);
  }
}

test('random programs with reads under way agree with cpu and leak nothing', async () => {
  for (let seed = 0; seed < 30; seed++) {
    await tf.setBackend('cpu');
    const expected = await runInterleaved(seed, false);
    await tf.setBackend('wasm');
    const actual = await runInterleaved(seed, true);
    for (const [index, read] of expected.entries()) assertSame(actual[index], read, tolerance);
    await tf.time(() => {});
    assert.deepEqual([tf.memory().numTensors, tf.memory().tensorBytes], [0, 0], `seed ${seed}`);
  }
});

/** A function of two batches and a number, with gathers, gradients and assignments. */
const randomFunction = (seed, weights) => (first, second, scale) =>
  tf.tidy(() => {
    const random = new Random(seed);
    const live = [first, second].map((batch) => tf.mul(tf.mean(batch, 0, true), scale));
    const pick = () => random.pick(live);
    const compute = () => live.push(random.pick(operations)(pick(), { pick, random, weights }));
    const actions = [
      compute,
      compute,
      compute,
      () => live.push(tf.gather(pick(), tf.argMax(tf.sum(first, [0, 1])), 2)),
      () => weights.vector.assign(tf.tanh(tf.mean(pick(), [0, 1, 2]))),
      () => live.push(tf.grad((x) => tf.mul(tf.sigmoid(x), weights.vector))(pick())),
    ];
    for (let step = 0; step < 10; step++) random.pick(actions)();
    return [live.at(-1), pick()];
  });

/** Calls such a function with changing arguments, shapes and weights. Returns reads and replays. */
function runCalls(seed, transform) {
  const random = new Random(seed);
  const { draw, weights } = drawWeights(random);
  const fn = transform(randomFunction(seed, weights));
  const drawBatch = (size) => draw([size, ...shape.slice(1)]);
  const [reads, unread] = [[], []];
  let replays = 0;
  for (let call = 0; call < 10; call++) {
    if (random.chance(0.2)) tf.tidy(() => weights.vector.assign(draw([channels])));
    if (random.chance(0.05)) {
      weights.filter.dispose();
      weights.filter = draw(weights.filter.shape, 0.2);
    }
    const first = drawBatch(random.chance(0.8) ? 1 : 2);
    const second = random.chance(0.1) ? first : drawBatch(1);
    unread.push(
      ...new Set(fn(first, second, random.chance(0.9) ? 1 : 0.5)),
      tf.clone(weights.vector),
    );
    if (transform === jit && whyNotReplayed(fn) === null) replays++;
    tf.dispose([first, second]);
    if (random.chance()) reads.push(toData(random.pick(unread)));
  }
  if (transform === jit) disposeRecordings(fn);
  reads.push(...unread.map(toData));
  tf.dispose([unread, weights]);
  return { reads, replays };
}

test('random functions under jit agree with cpu and leak nothing', () => {
  let allReplays = 0;
  for (let seed = 0; seed < 40; seed++) {
    try {
      const expected = onCpu(() => runCalls(seed, (fn) => fn)).reads;
      const { reads, replays } = withoutLeaks(() => runCalls(seed, jit));
      for (const [index, read] of expected.entries()) assertSame(reads[index], read, tolerance);
      assert.equal(tf.memory().tensorBytes, 0);
      allReplays += replays;
    } catch (cause) {
      throw new Error(`seed ${seed}: ${cause.message}`, { cause });
    }
  }
  assert.ok(allReplays > 120, `only ${allReplays} of 400 calls were replayed`);
});
