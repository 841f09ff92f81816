// Strings stay in JavaScript. The ops that move them do so on int32 stand-ins.
import type { TensorInfo } from '@tensorflow/tfjs-core';
import { Op } from '../generated/ops.js';
import { reshaped, sequence } from '../ops/index.js';
import { checkedSize } from '../runtime/limits.js';
import type { Context } from './context.js';

/** The ops that only move the elements of their inputs about, and so can move strings. */
export const movingOps: ReadonlySet<Op> = new Set([
  Op.transpose,
  Op.slice,
  Op.tile,
  Op.concat,
  Op.mirrorPad,
  Op.spaceToBatch,
  Op.batchToSpace,
  Op.gather,
  Op.scatter,
]);

const isString = (tensor: TensorInfo) => tensor.dtype === 'string';
const emptyString = new Uint8Array();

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
  const lists = tensors.filter(isString).map((tensor) => context.readStrings(tensor));
  // A lone tensor may be a vocabulary, so looking up a word must not cost its whole length.
  const isLone = lists.length === 1;
  checkedSize([lists.reduce((sum, { length }) => sum + length, 0)], 'string');
  const table = isLone ? lists[0] : lists.flatMap((list) => Array.from(list));
  let numbered = 0;
  const standIn = (tensor: TensorInfo) => {
    const number = () => {
      const size = checkedSize(tensor.shape);
      numbered += size;
      return sequence(context, size, 'int32', numbered - size + 1);
    };
    return reshaped(isLone ? context.companionOf(tensor, number) : number(), tensor.shape);
  };
  const restore = (tensor: TensorInfo) => {
    checkedSize(tensor.shape, 'string');
    const strings = Array.from(context.read(tensor), (at) => (at ? table[at - 1] : emptyString));
    return context.upload(strings, tensor.shape, 'string');
  };
  const result = compute(tensors.map((tensor) => (isString(tensor) ? standIn(tensor) : tensor)));
  return (Array.isArray(result) ? result.map(restore) : restore(result)) as Result;
}
