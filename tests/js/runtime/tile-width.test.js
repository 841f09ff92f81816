// How the backend picks the width of its tiles. The clock is made up, so no test depends on speed.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { tf } from '../support/backend.js';
import { printedPlans } from '../support/plans.js';
import { Random } from '../support/random.js';
import { restart } from '../support/restart.js';

const hasWideTiles = tf.backend().variant === 'relaxed-simd';

async function start(width) {
  tf.env().set('WASM_LARGE_TILES', true);
  tf.env().set('WASM_WIDE_TILES', width);
  await restart(1);
}

/** About 35 million cycles of work, which is what the first timings wait for. */
const multiply = () =>
  tf.tidy(() => tf.matMul(tf.ones([660, 660]), tf.ones([660, 660])).dataSync());
const isWide = () => printedPlans(multiply).some((line) => /\bwide\b/.test(line));

/**
 * Makes a tile of each width take the milliseconds that `times` has when its timing starts. A
 * timing reads the clock, waits for a tick, and then counts tiles for 0.7 ms.
 */
function fakeClock(context, times) {
  function* readings() {
    for (let now = 0, width = 0; ; width ^= 1) {
      yield now;
      const first = ++now;
      yield now;
      const step = [times.narrow, times.wide][width];
      while (now <= first + 0.7) {
        now += step;
        yield now;
      }
    }
  }
  const clock = readings();
  // Only wasm's calls are part of a timing.
  const isFromWasm = () => new Error().stack.includes('wasm://');
  return context.mock.method(performance, 'now', () => (isFromWasm() ? clock.next().value : 0))
    .mock;
}

const repeat = (count) => Array.from({ length: count }, multiply);

describe('the timing', { skip: !hasWideTiles || process.arch !== 'x64' }, () => {
  test('waits until work repeats, and then takes the quicker width', async (context) => {
    await start('auto');
    const clock = fakeClock(context, { narrow: 0.25, wide: 0.125 });
    repeat(2);
    assert.ok(clock.calls.every(({ result }) => result === 0));
    repeat(2);
    assert.ok(isWide());
  });

  test('corrects a guess that a busy machine caused', async (context) => {
    await start('auto');
    const times = { narrow: 0.5, wide: 0.25 };
    fakeClock(context, times);
    repeat(4);
    assert.ok(isWide());
    times.narrow = 0.0625;
    repeat(3);
    assert.ok(!isWide());
    times.narrow = 0.5;
    repeat(4);
    assert.ok(!isWide());
  });

  test('stays narrow on a clock that stands still', async (context) => {
    await start('auto');
    context.mock.method(globalThis, 'performance', () => ({ now: () => 0 }), { getter: true });
    repeat(4);
    assert.ok(!isWide());
  });

  test('gives way to the flag', async (context) => {
    await start(false);
    fakeClock(context, { narrow: 0.25, wide: 0.125 });
    repeat(4);
    assert.ok(!isWide());
    await start(true);
    assert.ok(isWide());
  });
});

test('both widths give the same bits', { skip: !hasWideTiles }, async () => {
  async function results(wide) {
    await start(wide);
    const random = new Random(7);
    const draw = (...shape) => tf.tensor(random.tensor(shape).values, shape);
    return Array.from({ length: 30 }, () =>
      tf.tidy(() => {
        const [channels, outputs] = [random.int(8, 50), random.int(16, 70)];
        const [size, stride] = [random.pick([1, 3, 5, 7]), random.int(1, 2)];
        const x = draw(1, random.int(4, 24), random.int(4, 24), channels);
        const mixed = tf.depthwiseConv2d(x, draw(size, size, channels, 1), stride, 'same');
        const filter = draw(Math.min(size, 5), Math.min(size, 5), channels, outputs);
        return tf.relu(tf.add(tf.conv2d(mixed, filter, 1, 'same'), draw(outputs))).dataSync();
      }),
    );
  }
  assert.deepEqual(await results(true), await results(false));
});
