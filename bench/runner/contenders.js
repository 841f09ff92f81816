/** A contender is a backend and its settings. The plain ones run on one thread. */

export const relaxed = { backend: 'xnnpack', variant: 'relaxed-simd', threads: 1, deferred: true };
export const simd128 = { ...relaxed, variant: 'simd128' };
export const undeferred = { ...relaxed, deferred: false };
export const incumbent = { backend: 'incumbent', threads: 1 };
export const cpu = { backend: 'cpu' };

/** For workloads that do not use TensorFlow.js. */
export const bare = {};
