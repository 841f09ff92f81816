/**
 * A contender is a backend and its settings. The plain ones run on one thread.
 *
 * - `flags` are set with `tf.env().set` before the backend starts.
 * - `variant` is the binary that must then be running.
 * - `entryPoint` is the URL of another built copy of this package.
 * - `usesJit` passes the workload's model or function through `jit`.
 * - `watchesWaits` makes each run report the event loop's longest wait (see `waits.js`).
 * - `script` is the URL of a process to run in the place of `child.js`.
 * - `label` names it in tables and messages.
 */

export const withFlags = (contender, flags) => ({
  ...contender,
  flags: { ...contender.flags, ...flags },
});

/** This backend, on whichever binary the engine prefers. */
export const ours = { backend: 'xnnpack', threads: 1 };
export const relaxed = { ...ours, variant: 'relaxed-simd' };
export const simd128 = withFlags(
  { ...ours, variant: 'simd128' },
  { WASM_HAS_RELAXED_SIMD_SUPPORT: false },
);
export const jitted = { ...relaxed, usesJit: true };
export const undeferred = withFlags(relaxed, { WASM_DEFERRED_EXECUTION: false });
export const tfjsWasm = { backend: 'tfjsWasm', label: 'tfjs-backend-wasm', threads: 1 };
export const cpu = { backend: 'cpu' };

/** For workloads that do not use TensorFlow.js. */
export const bare = {};
