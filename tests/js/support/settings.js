// How the backend under test is set up. The test script runs each file under several settings:
//
//   TFX_VARIANT=relaxed-simd|simd128   the binary (default: whichever this engine prefers)
//   TFX_THREADS=n                      the thread count (default 1)
//   TFX_SPLIT=1                        split every op over the threads, however small
//   TFX_DEFER=0                        run each op at once
//   TFX_WIDE=1|0                       force wide or narrow tiles (default: a timing decides)
import assert from 'node:assert/strict';

const { TFX_VARIANT, TFX_THREADS = '1', TFX_SPLIT, TFX_DEFER, TFX_WIDE } = process.env;
const threads = Number(TFX_THREADS);

export const flags = {
  ...(TFX_VARIANT && { WASM_HAS_RELAXED_SIMD_SUPPORT: TFX_VARIANT === 'relaxed-simd' }),
  ...(TFX_WIDE && { WASM_WIDE_TILES: TFX_WIDE === '1' }),
  WASM_SPLIT_EVERY_OP: TFX_SPLIT === '1',
  WASM_DEFERRED_EXECUTION: TFX_DEFER !== '0',
};

/** Whether a program that has run before starts ahead of its read. */
export const startsEarly = threads > 1 && flags.WASM_DEFERRED_EXECUTION;

/** Starts the backend on `tf`, and fails unless it runs as the settings ask. */
export async function startBackend(tf) {
  const wasm = await import('tfjs-backend-xnnpack');
  wasm.setThreadsCount(threads);
  for (const [name, value] of Object.entries(flags)) tf.env().set(name, value);
  assert.ok(await tf.setBackend('wasm'), 'the backend did not start');
  assert.equal(wasm.getThreadsCount(), threads);
  if (TFX_VARIANT) assert.equal(tf.backend().variant, TFX_VARIANT);
}
