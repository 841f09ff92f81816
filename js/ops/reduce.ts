import { Op } from '../generated/ops.js';
import { argReduceParams, Reduction, reduceParams, scanParams } from '../generated/params.js';
import type { Context, Operand } from './context.js';
import { asFloat, asNumber, cast, castReal } from './elementwise.js';
import { type Axes, axisFlags, axisIndex, reshaped } from './shapes.js';

export type Reducer = (context: Context, x: Operand, axes: Axes) => Operand;

/** The result is float32 for float32, and int32 otherwise. The reduced axes are dropped. */
function reduce(context: Context, reduction: Reduction, input: Operand, axes: Axes): Operand {
  const x = asNumber(context, input);
  const reduced = axisFlags(axes, x.shape.length);
  const shape = x.shape.filter((_, axis) => !reduced[axis]);
  const mask = x.shape.reduce(
    (bits, length, axis) => (reduced[axis] && length !== 1 ? bits | (1 << axis) : bits),
    0,
  );
  if (mask === 0) return reshaped(x, shape);
  return context.run(Op.reduce, [x], { shape, dtype: x.dtype }, reduceParams(reduction, mask));
}

export const sum: Reducer = (context, x, axes) => reduce(context, Reduction.sum, x, axes);

export const mean: Reducer = (context, x, axes) =>
  reduce(context, Reduction.mean, asFloat(context, x), axes);

export const product: Reducer = (context, x, axes) => reduce(context, Reduction.product, x, axes);

export const any: Reducer = (context, x, axes) =>
  cast(context, sum(context, castReal(context, x, 'bool'), axes), 'bool');

export const all: Reducer = (context, x, axes) =>
  cast(context, reduce(context, Reduction.min, castReal(context, x, 'bool'), axes), 'bool');

export const max: Reducer = (context, x, axes) =>
  x.dtype === 'bool' ? any(context, x, axes) : reduce(context, Reduction.max, x, axes);

export const min: Reducer = (context, x, axes) =>
  x.dtype === 'bool' ? all(context, x, axes) : reduce(context, Reduction.min, x, axes);

/** The shape of a reduction that keeps its axes, at length one. */
export function keptShape(shape: readonly number[], axes: Axes): number[] {
  const reduced = axisFlags(axes, shape.length);
  return shape.map((length, axis) => (reduced[axis] ? 1 : length));
}

/** The first index of the greatest or the least value. The axis is dropped. */
export function argReduce(
  context: Context,
  x: Operand,
  along: number,
  findsLeast: boolean,
): Operand {
  const axis = axisIndex(along, x.shape.length);
  const shape = x.shape.filter((_, index) => index !== axis);
  const params = argReduceParams(axis, findsLeast);
  return context.run(Op.argReduce, [asNumber(context, x)], { shape, dtype: 'int32' }, params);
}

export interface ScanSettings {
  multiplies?: boolean;
  /** Leaves each element out of its own result. */
  exclusive?: boolean;
  reverse?: boolean;
}

/** Running sums, or products. */
export function scan(
  context: Context,
  input: Operand,
  along: number,
  { multiplies, exclusive, reverse }: ScanSettings = {},
): Operand {
  const x = asNumber(context, input);
  const axis = axisIndex(along, x.shape.length);
  return context.run(Op.scan, [x], x, scanParams(axis, multiplies, exclusive, reverse));
}

/** Along the last axis. */
export function softmax(context: Context, logits: Operand): Operand {
  const x = asFloat(context, logits);
  return context.run(Op.softmax, [x], x);
}
