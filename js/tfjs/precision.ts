// Which products run in 8 bits. The choice is made when an op is recorded, and stands in its record.
import type { TensorInfo } from '@tensorflow/tfjs-core';
import type { Entry } from './store.js';

/**
 * The data ids of the weights whose products may run in 8 bits: the right-hand operand of a matMul,
 * or the filter of a 1x1 convolution. Adding or deleting one changes only the ops recorded later.
 */
export const int8Weights = new WeakSet<object>();

/**
 * The data ids of the weights for which a product was recorded in 8 bits. Such a record never runs
 * in float32, apart from the rows that meet a NaN or an infinity. Kernels only add to this set, so
 * delete an id to learn whether later ops add it again.
 */
export const ranInInt8 = new WeakSet<object>();

/** While `jit` records a call, each variable has a stand-in for its data id. */
const idOf = ({ dataId }: TensorInfo) => (dataId as Entry).original ?? dataId;

export const mayTakeInt8 = (weights: TensorInfo) => int8Weights.has(idOf(weights));

/** For a product that is about to be recorded in 8 bits. */
export function takeInt8(weights: TensorInfo): 'int8' {
  ranInInt8.add(idOf(weights));
  return 'int8';
}
