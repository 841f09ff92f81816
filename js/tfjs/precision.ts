// Precision is a parameter of an op, but TensorFlow.js has no attribute for it. So a caller names the
// weights that it wants in 8 bits, and the kernels of products pass that on.
import type { TensorInfo } from '@tensorflow/tfjs-core';
import type { Precision } from '../ops/index.js';
import type { Entry } from './store.js';

/** It applies to the ops that are recorded while it is among a context's `int8Requests`. */
export interface Int8Request {
  /** The data ids of right-hand operands of matMuls, and of filters of 1x1 convolutions. */
  readonly weights: WeakSet<object>;
  /**
   * The kernels add each of those for which they record a product in 8 bits. Such a record never
   * runs in float32, apart from the rows that meet a NaN or an infinity.
   */
  readonly taken: WeakSet<object>;
}

/** `jit` may give a variable a new data id for the same values. This is its first. */
export const idOf = ({ dataId }: TensorInfo) => (dataId as Entry).original ?? dataId;

/** The precision of the product that is about to be recorded. */
export function precisionFor(
  requests: ReadonlySet<Int8Request>,
  operand: TensorInfo,
  suitsInt8: () => boolean,
): Precision {
  if (requests.size === 0) return 'float32';
  const id = idOf(operand);
  const asking = [...requests].filter(({ weights }) => weights.has(id));
  if (asking.length === 0 || !suitsInt8()) return 'float32';
  for (const { taken } of asking) taken.add(id);
  return 'int8';
}
