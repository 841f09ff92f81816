// Each op is written once, from shapes and plain numbers. It checks its operands, works out its
// output's shape, and writes records to a context.
export * from './batch-norm.js';
export * from './checks.js';
export * from './complex.js';
export * from './context.js';
export * from './conv.js';
export * from './einsum.js';
export * from './elementwise.js';
export * from './fft.js';
export * from './generators.js';
export * from './indexing.js';
export * from './layout.js';
export * from './lrn.js';
export * from './matmul.js';
export * from './pad.js';
export * from './pool.js';
export * from './quantized.js';
export * from './recurrence.js';
export * from './reduce.js';
export * from './resize.js';
export * from './selection.js';
export * from './shapes.js';
export * from './space-batch.js';
export * from './window.js';
