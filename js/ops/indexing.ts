import { Op } from '../generated/ops.js';
import { pushReindexAxis, segmentSumParams } from '../generated/params.js';
import { checkedSize } from '../runtime/limits.js';
import { check, checkDtype, realTypes } from './checks.js';
import type { Context, Operand, TensorSpec } from './context.js';
import { castReal } from './elementwise.js';
import { axisIndex, reshaped, sizeOf } from './shapes.js';

/** Turns [count, rank] coordinates in one shape into those in another, or throws if one is bad. */
export function reindex(
  context: Context,
  coordinates: Operand,
  shape: readonly number[],
  newShape: readonly number[],
): Operand {
  const output: TensorSpec = { shape: [coordinates.shape[0], newShape.length], dtype: 'int32' };
  const params: number[] = [];
  for (const size of [...shape, ...newShape]) pushReindexAxis(params, size);
  return context.run(Op.reindex, [coordinates], output, params);
}

/** Checks `count` coordinates in the given axes, and returns their row-major positions. */
function locate(context: Context, indices: Operand, count: number, axes: number[]): Operand {
  const coordinates = reshaped(castReal(context, indices, 'int32'), [count, axes.length]);
  return reshaped(reindex(context, coordinates, axes, [sizeOf(axes)]), [count]);
}

/** As `gather`, for int32 indices that are known to be in range, and an axis that is not negative. */
export function take(
  context: Context,
  x: Operand,
  indices: Operand,
  axis = 0,
  batchDims = 0,
): Operand {
  const [before, after] = [x.shape.slice(0, axis), x.shape.slice(axis + 1)];
  const taken = indices.shape.slice(batchDims);
  const batch = sizeOf(before.slice(0, batchDims));
  const outer = sizeOf(before.slice(batchDims));
  const [count, width] = [sizeOf(taken), sizeOf(after)];
  const result = context.run(
    Op.gather,
    [reshaped(x, [batch, outer, x.shape[axis], width]), reshaped(indices, [batch, count])],
    { shape: [batch, outer, count, width], dtype: x.dtype },
  );
  return reshaped(result, [...before, ...taken, ...after]);
}

/** Takes slices along an axis. The first `batchDims` axes of x and of the indices pair up. */
export function gather(
  context: Context,
  x: Operand,
  indices: Operand,
  along = 0,
  batchDims = 0,
): Operand {
  const axis = axisIndex(along, x.shape.length);
  const rows = locate(context, indices, sizeOf(indices.shape), [x.shape[axis]]);
  return take(context, x, reshaped(rows, indices.shape), axis, batchDims);
}

/** The last axis of the indices holds coordinates in the first axes of x. */
export function gatherNd(context: Context, x: Operand, indices: Operand): Operand {
  const depth = indices.shape[indices.shape.length - 1];
  check(
    depth <= x.shape.length,
    () => `indices of [${indices.shape}] cannot index into [${x.shape}]`,
  );
  const [axes, rest, taken] = [
    x.shape.slice(0, depth),
    x.shape.slice(depth),
    indices.shape.slice(0, -1),
  ];
  const table = reshaped(x, [sizeOf(axes), sizeOf(rest)]);
  const rows = locate(context, indices, sizeOf(taken), axes);
  return reshaped(take(context, table, rows), [...taken, ...rest]);
}

/**
 * Repeats the background to fill `rows` rows, and writes the updates, [count or 1, width], over
 * those that the indices name.
 */
export function scatterRows(
  context: Context,
  background: Operand,
  indices: Operand,
  updates: Operand,
  rows: number,
): Operand {
  check(
    background.dtype === updates.dtype,
    () => `${updates.dtype} values cannot be written among ${background.dtype} ones`,
  );
  const output = { shape: [rows, updates.shape[1]], dtype: updates.dtype };
  return context.run(Op.scatter, [background, indices, updates], output);
}

/** Sees a tensor of `shape` as `height` rows, and gives the row that each update goes to. */
function placeUpdates(context: Context, indices: Operand, updates: Operand, shape: number[]) {
  checkedSize(shape);
  checkDtype('indices', indices, ['int32']);
  const isList = indices.shape.length <= 1;
  const depth = isList ? 1 : indices.shape[indices.shape.length - 1];
  const count = sizeOf(isList ? indices.shape : indices.shape.slice(0, -1));
  check(depth <= shape.length, () => `${depth} coordinates cannot index into [${shape}]`);
  const [axes, width] = [shape.slice(0, depth), sizeOf(shape.slice(depth))];
  const isShared = updates.shape.length === 0 && width === 1;
  check(
    isShared || sizeOf(updates.shape) === count * width,
    () => `the values, [${updates.shape}], must be ${count} slices of [${shape.slice(depth)}]`,
  );
  return {
    rows: locate(context, indices, count, axes),
    values: reshaped(updates, [isShared ? 1 : count, width]),
    height: sizeOf(axes),
  };
}

/** Adds up the rows of a matrix by id. `rows` says which row each id goes with. */
export function sumSegments(
  context: Context,
  data: Operand,
  ids: Operand,
  segments: number,
  { rows, isMean = false }: { rows?: Operand; isMean?: boolean } = {},
): Operand {
  checkDtype('the values', data, realTypes);
  const output = { shape: [segments, data.shape[1]], dtype: data.dtype };
  const inputs = rows ? [data, ids, rows] : [data, ids];
  return context.run(Op.segmentSum, inputs, output, segmentSumParams(isMean));
}

/** Adds slices into zeros of `shape`, at coordinates as `gatherNd` takes them. */
export function scatterAdd(
  context: Context,
  indices: Operand,
  updates: Operand,
  shape: number[],
): Operand {
  const { rows, values, height } = placeUpdates(context, indices, updates, shape);
  return reshaped(sumSegments(context, values, rows, height), shape);
}

/** Writes slices over a background, which has `shape` or is one value. The last write wins. */
export function scatterUpdate(
  context: Context,
  background: Operand,
  indices: Operand,
  updates: Operand,
  shape = background.shape,
): Operand {
  const { rows, values, height } = placeUpdates(context, indices, updates, shape);
  return reshaped(scatterRows(context, background, rows, values, height), shape);
}
