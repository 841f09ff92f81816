import { mock } from 'node:test';
import { tf } from './backend.js';

/** Returns the lines of the plans that run during `work`. */
export function printedPlans(work, detail = true) {
  tf.time(() => {});
  const log = mock.method(console, 'log', () => {});
  tf.env().set('WASM_PRINT_PLAN', detail);
  try {
    work();
  } finally {
    tf.env().set('WASM_PRINT_PLAN', false);
    log.mock.restore();
  }
  return log.mock.calls.flatMap((call) => call.arguments[0].split('\n'));
}

/** Runs `work` with a flag set. */
export function withFlag(name, value, work) {
  const before = tf.env().get(name);
  tf.env().set(name, value);
  try {
    return work();
  } finally {
    tf.env().set(name, before);
  }
}

export const deferred = (work) => withFlag('WASM_DEFERRED_EXECUTION', true, work);
export const eager = (work) => withFlag('WASM_DEFERRED_EXECUTION', false, work);
