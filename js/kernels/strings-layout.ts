import type { Op } from '../generated/ops.js';
import type { Context, TensorInfo } from './kernel.js';

const isString = (tensor: TensorInfo) => tensor.dtype === 'string';

/**
 * Runs `compute`, which may only move elements about, with each string tensor replaced by int32
 * stand-ins, and maps its results back. The stand-ins count up from 1, and 0 is the empty string.
 * Other tensors are passed as they are, so with no strings this is a plain call.
 */
export function overStrings<Result extends TensorInfo | TensorInfo[]>(
  context: Context,
  tensors: readonly TensorInfo[],
  compute: (tensors: readonly TensorInfo[]) => Result,
): Result {
  if (!tensors.some(isString)) return compute(tensors);
  const table: Uint8Array[] = [new Uint8Array()];
  const standIn = (tensor: TensorInfo) => {
    const indices = Int32Array.from(context.readStrings(tensor), (text) => table.push(text) - 1);
    return context.upload(indices, tensor.shape, 'int32');
  };
  const restore = (tensor: TensorInfo) => {
    const strings = Array.from(context.read(tensor), (index) => table[index]);
    return context.upload(strings, tensor.shape, 'string');
  };
  const result = compute(tensors.map((tensor) => (isString(tensor) ? standIn(tensor) : tensor)));
  return (Array.isArray(result) ? result.map(restore) : restore(result)) as Result;
}

/** Records a data-moving op on one tensor of any dtype. */
export function move(
  context: Context,
  op: Op,
  x: TensorInfo,
  shape: number[],
  params?: readonly number[],
): TensorInfo {
  if (!isString(x)) return context.run(op, [x], { shape, dtype: x.dtype }, params);
  return overStrings(context, [x], ([standIn]) => move(context, op, standIn, shape, params));
}
