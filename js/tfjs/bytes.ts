// Pixels stay bytes until something needs more. Such a tensor is int32 to TensorFlow.js and to
// js/ops, and only its entry and its records say uint8.
import { Op } from '../generated/ops.js';
import type { DataType, TensorSpec } from '../runtime/tensor.js';
import type { Entry } from './store.js';

const converting = new Set([Op.elementwise, Op.resize, Op.cropAndResize]);
const moving = new Set([Op.slice, Op.concat, Op.fromRgba]);

/** Whether the op's result is bytes again. */
export const keepsBytes = (op: Op, inputs: readonly Entry[]) =>
  moving.has(op) && inputs.every(({ dtype }) => dtype === 'uint8');

/** Whether the op reads this input, of these, as the bytes lie. */
export const readsBytes = (op: Op, index: number, inputs: readonly Entry[]) =>
  (converting.has(op) && (index === 0 || op === Op.elementwise)) || keepsBytes(op, inputs);

/** For a record only. No kernel and no op of js/ops may see this dtype. */
export const asBytes = <Spec extends TensorSpec>(spec: Spec): Spec => ({
  ...spec,
  dtype: 'uint8' as DataType,
});

export const asInt32 = <Spec extends TensorSpec>(spec: Spec): Spec => ({ ...spec, dtype: 'int32' });
