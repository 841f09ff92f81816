// Cases for the kernels that only move data.
import { runKernel, tf } from './backend.js';
import { exact } from './differential.js';
import { checkKernelRefusals } from './indices.js';
import { rearranged } from './naive.js';
import { sizeOf } from './random.js';

export const drawDtype = (random) =>
  random.pick(['float32', 'float32', 'float32', 'int32', 'bool', 'complex64', 'string']);

/** Both sides of a vector, of each cell loop, and of the rules for short rows and for memcpy. */
export const edges = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 63, 65, 127, 128, 129];

export function drawShape(random, rank = random.pick([1, 2, 2, 3, 3, 4, 5, 8])) {
  const shape = random.shape(rank, 1, rank > 4 ? 2 : 3);
  for (let stretched = 0; stretched < 2; stretched++) {
    const length = random.pick(edges);
    if (sizeOf(shape) * length < 1500) shape[random.int(Math.max(0, rank - 3), rank - 1)] = length;
  }
  if (random.chance(0.04)) shape[random.int(0, rank - 1)] = 0;
  return shape;
}

export const drawTensor = (random, shape = drawShape(random), dtype = drawDtype(random)) =>
  random.tensor(shape, dtype, { special: 0.02, low: -(2 ** 31), high: 2 ** 31 - 1 });

/**
 * A case for a kernel of one input that puts `x[sourceOf(position)]` at each position. It
 * calls the kernel, as most ops refuse strings.
 */
export const moving = (name, x, attrs, shape, sourceOf, outside) => ({
  attrs,
  inputs: [x],
  run: (input) => runKernel(name, { x: input }, attrs),
  reference: () => rearranged(x, shape, sourceOf, outside),
  tolerance: exact,
});

/** Each row is a kernel's name, attributes that it must refuse for a [4, 3] input, and the cause. */
export function checkRefusals(rows) {
  const inputs = () => ({ x: tf.ones([4, 3]) });
  checkKernelRefusals(rows.map(([name, attrs, cause]) => [name, inputs, attrs, cause]));
}
