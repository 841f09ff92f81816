import { Op } from '../generated/ops.js';
import { concatParams, pushSliceAxis } from '../generated/params.js';
import { check, checkCount, checkCounts, checkRank, checkShape } from './checks.js';
import type { Context, Operand } from './context.js';
import {
  type Axes,
  axisFlags,
  axisIndex,
  broadcastShapes,
  reshaped,
  sameShape,
  withRank,
} from './shapes.js';

/** Records an op that moves the elements of one tensor. */
export function move(
  context: Context,
  op: Op,
  x: Operand,
  shape: number[],
  params?: readonly number[],
): Operand {
  return context.run(op, [x], { shape, dtype: x.dtype }, params);
}

export function transpose(context: Context, x: Operand, perm: readonly number[]): Operand {
  check(
    perm?.length === x.shape.length && x.shape.every((_, axis) => perm.includes(axis)),
    () => `perm must list each of the ${x.shape.length} axes once, but is [${perm}]`,
  );
  const shape = perm.map((axis) => x.shape[axis]);
  const moved = perm.filter((axis) => x.shape[axis] !== 1);
  const keepsOrder = moved.every((axis, index) => index === 0 || moved[index - 1] < axis);
  // A permutation is already a list of TransposeAxis.
  return keepsOrder ? reshaped(x, shape) : move(context, Op.transpose, x, shape, perm);
}

const spatialAxes = ({ shape }: Operand, first: number) =>
  shape.slice(2).map((_, index) => first + index);

/** [batch, channels, spatial...] to [batch, spatial..., channels]. */
export function channelsLast(context: Context, x: Operand): Operand {
  return transpose(context, x, [0, ...spatialAxes(x, 2), 1]);
}

export function channelsFirst(context: Context, x: Operand): Operand {
  return transpose(context, x, [0, x.shape.length - 1, ...spatialAxes(x, 1)]);
}

/** Takes `size` elements along each axis from `begin` on, `steps` apart. */
export function slice(
  context: Context,
  x: Operand,
  begin: readonly number[],
  size: readonly number[],
  steps: readonly number[] = begin.map(() => 1),
): Operand {
  const isWhole = x.shape.every(
    (length, axis) => size[axis] === length && (steps[axis] === 1 || length <= 1),
  );
  if (isWhole) return x;
  const params: number[] = [];
  for (let axis = 0; axis < begin.length; axis++) pushSliceAxis(params, begin[axis], steps[axis]);
  return move(context, Op.slice, x, [...size], params);
}

export function concat(context: Context, tensors: readonly Operand[], along: number): Operand {
  check(tensors.length > 0, () => 'there must be at least one tensor');
  const [first] = tensors;
  const axis = axisIndex(along, first.shape.length);
  const shape = [...first.shape];
  shape[axis] = 0;
  for (const tensor of tensors) {
    check(
      tensor.dtype === first.dtype,
      () => `${first.dtype} cannot be joined with ${tensor.dtype}`,
    );
    check(
      tensor.shape.length === shape.length &&
        tensor.shape.every((length, index) => index === axis || length === shape[index]),
      () => `[${first.shape}] and [${tensor.shape}] must differ in axis ${axis} alone`,
    );
    shape[axis] += tensor.shape[axis];
  }
  const parts = tensors.filter((tensor) => tensor.shape[axis] > 0);
  if (parts.length <= 1) return parts[0] ?? first;
  return context.run(Op.concat, parts, { shape, dtype: first.dtype }, concatParams(axis));
}

/** Joins tensors of one shape along a new axis. */
export function stack(context: Context, tensors: readonly Operand[], along: number): Operand {
  check(tensors.length > 0, () => 'there must be at least one tensor');
  const shape = [...tensors[0].shape];
  for (const tensor of tensors) checkShape('each tensor', tensor, shape);
  const axis = axisIndex(along, shape.length + 1);
  shape.splice(axis, 0, 1);
  return concat(
    context,
    tensors.map((tensor) => reshaped(tensor, shape)),
    axis,
  );
}

export function reverse(context: Context, x: Operand, axes: Axes): Operand {
  const reversed = axisFlags(axes, x.shape.length);
  const begin = x.shape.map((length, axis) => (reversed[axis] ? length - 1 : 0));
  const steps = reversed.map((flag) => (flag ? -1 : 1));
  return slice(context, x, begin, x.shape, steps);
}

export function tile(context: Context, x: Operand, reps: readonly number[]): Operand {
  checkCounts('reps', reps, x.shape.length);
  const shape = x.shape.map((length, axis) => length * reps[axis]);
  return sameShape(shape, x.shape) ? x : move(context, Op.tile, x, shape);
}

export function broadcastTo(context: Context, x: Operand, shape: number[]): Operand {
  check(
    sameShape(broadcastShapes(x.shape, shape), shape),
    () => `[${x.shape}] does not broadcast to [${shape}]`,
  );
  const aligned = withRank(x, shape.length);
  return sameShape(aligned.shape, shape) ? aligned : move(context, Op.tile, aligned, shape);
}

/** Each part becomes a tensor, which takes a few hundred bytes of JavaScript's heap. */
const maxParts = 2 ** 22;

function equalParts(count: number, length: number): number[] {
  check(count <= maxParts, () => `${count} parts are too many: the limit is ${maxParts}`);
  return new Array(count).fill(length);
}

/** The length of each part. One of those listed may be -1, which stands for the rest. */
function splitLengths(total: number, parts: number | readonly number[]): number[] {
  if (typeof parts === 'number') {
    check(
      Number.isInteger(parts) && parts > 0 && total % parts === 0,
      () => `the number of splits, ${parts}, must evenly divide the axis of ${total}`,
    );
    return equalParts(parts, total / parts);
  }
  checkCounts('the sizes', parts, parts?.length, -1);
  const rest = parts.reduce((left, length) => left - Math.max(length, 0), total);
  const open = parts.filter((length) => length === -1).length;
  check(
    open === 0 ? rest === 0 : open === 1 && rest >= 0,
    () => `the sizes [${parts}] must add up to the axis of ${total}, with at most one -1`,
  );
  return parts.map((length) => (length === -1 ? rest : length));
}

/** `parts` is a count of equal parts, or their lengths. */
export function split(
  context: Context,
  x: Operand,
  along: number,
  parts: number | readonly number[],
): Operand[] {
  const axis = axisIndex(along, x.shape.length);
  return cut(context, x, axis, splitLengths(x.shape[axis], parts));
}

export function unstack(context: Context, x: Operand, along: number): Operand[] {
  const axis = axisIndex(along, x.shape.length);
  const shape = x.shape.filter((_, index) => index !== axis);
  return cut(context, x, axis, equalParts(x.shape[axis], 1)).map((part) => reshaped(part, shape));
}

function cut(context: Context, x: Operand, axis: number, lengths: number[]): Operand[] {
  const begin = x.shape.map(() => 0);
  const size = [...x.shape];
  return lengths.map((length) => {
    size[axis] = length;
    const part = slice(context, x, begin, size);
    begin[axis] += length;
    return part;
  });
}

/** The depth holds a block's rows, then its columns, and then the channels. */
export function depthToSpace(
  context: Context,
  x: Operand,
  block: number,
  channelsAreFirst = false,
): Operand {
  checkRank('x', x, 4);
  checkCount('blockSize', block, 1);
  const [batch, height, width, depth] = (channelsAreFirst ? [0, 2, 3, 1] : [0, 1, 2, 3]).map(
    (axis) => x.shape[axis],
  );
  const channels = depth / block ** 2;
  check(Number.isInteger(channels), () => `the depth ${depth} is no multiple of ${block ** 2}`);
  const plane = [height * block, width * block];
  if (channelsAreFirst) {
    const blocks = reshaped(x, [batch, block, block, channels, height, width]);
    return reshaped(transpose(context, blocks, [0, 3, 4, 1, 5, 2]), [batch, channels, ...plane]);
  }
  const blocks = reshaped(x, [batch, height, width, block, block, channels]);
  return reshaped(transpose(context, blocks, [0, 1, 3, 2, 4, 5]), [batch, ...plane, channels]);
}
