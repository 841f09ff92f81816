import {
  backend_util,
  type GatherNdInputs,
  type GatherV2Attrs,
  type GatherV2Inputs,
  type KernelConfig,
  type ScatterNdAttrs,
  type ScatterNdInputs,
  type SparseToDenseAttrs,
  type SparseToDenseInputs,
  type Tensor,
  type TensorScatterUpdateInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { pushReindexAxis } from '../../generated/params.js';
import { checkedSize } from '../../runtime/limits.js';
import type { TensorSpec } from '../../runtime/tensor.js';
import { axisIndex } from './axes.js';
import { castReal } from './elementwise.js';
import { type Context, check, checkDtype, kernel, reshaped, type TensorInfo } from './kernel.js';
import { sumSegments } from './segments.js';
import { overStrings } from './strings-layout.js';

const { sizeFromShape } = util;

/** Turns [count, rank] coordinates in one shape into those in another, or throws if one is bad. */
export function reindex(
  context: Context,
  coordinates: TensorInfo,
  shape: readonly number[],
  newShape: readonly number[],
): TensorInfo {
  const output: TensorSpec = { shape: [coordinates.shape[0], newShape.length], dtype: 'int32' };
  const params: number[] = [];
  for (const size of [...shape, ...newShape]) pushReindexAxis(params, size);
  return context.run(Op.reindex, [coordinates], output, params);
}

/** Checks `count` coordinates in the given axes, and returns their row-major positions. */
function locate(context: Context, indices: TensorInfo, count: number, axes: number[]): TensorInfo {
  const coordinates = reshaped(castReal(context, indices, 'int32'), [count, axes.length]);
  return reshaped(reindex(context, coordinates, axes, [sizeFromShape(axes)]), [count]);
}

/** Takes slices along an axis. The first `batchDims` axes of x and of the indices pair up. */
export function gather(
  context: Context,
  x: TensorInfo,
  indices: TensorInfo,
  axis = 0,
  batchDims = 0,
): TensorInfo {
  const [before, after] = [x.shape.slice(0, axis), x.shape.slice(axis + 1)];
  const taken = indices.shape.slice(batchDims);
  const batch = sizeFromShape(before.slice(0, batchDims));
  const outer = sizeFromShape(before.slice(batchDims));
  const [count, width] = [sizeFromShape(taken), sizeFromShape(after)];
  const result = overStrings(context, [x], ([table]) =>
    context.run(
      Op.gather,
      [reshaped(table, [batch, outer, x.shape[axis], width]), reshaped(indices, [batch, count])],
      { shape: [batch, outer, count, width], dtype: table.dtype },
    ),
  );
  return reshaped(result, [...before, ...taken, ...after]);
}

/**
 * Repeats the background to fill `rows` rows, and writes the updates, [count or 1, width], over
 * those that the indices name.
 */
export function scatter(
  context: Context,
  background: TensorInfo,
  indices: TensorInfo,
  updates: TensorInfo,
  rows: number,
): TensorInfo {
  check(
    background.dtype === updates.dtype,
    () => `${updates.dtype} values cannot be written among ${background.dtype} ones`,
  );
  return overStrings(context, [background, updates], ([under, over]) =>
    context.run(Op.scatter, [under, indices, over], {
      shape: [rows, over.shape[1]],
      dtype: over.dtype,
    }),
  );
}

/** Sees a tensor of `shape` as `height` rows, and gives the row that each update goes to. */
function placeUpdates(context: Context, indices: TensorInfo, updates: TensorInfo, shape: number[]) {
  checkedSize(shape);
  checkDtype('indices', indices, ['int32']);
  const isList = indices.shape.length <= 1;
  const depth = isList ? 1 : indices.shape[indices.shape.length - 1];
  const count = sizeFromShape(isList ? indices.shape : indices.shape.slice(0, -1));
  check(depth <= shape.length, () => `${depth} coordinates cannot index into [${shape}]`);
  const [axes, width] = [shape.slice(0, depth), sizeFromShape(shape.slice(depth))];
  const isShared = updates.shape.length === 0 && width === 1;
  check(
    isShared || sizeFromShape(updates.shape) === count * width,
    () => `the values, [${updates.shape}], must be ${count} slices of [${shape.slice(depth)}]`,
  );
  return {
    rows: locate(context, indices, count, axes),
    values: reshaped(updates, [isShared ? 1 : count, width]),
    height: sizeFromShape(axes),
  };
}

export const indexingConfigs: KernelConfig[] = [
  kernel<GatherV2Inputs, GatherV2Attrs>('GatherV2', (context, { x, indices }, attrs) => {
    const axis = axisIndex(Number(attrs.axis ?? 0), x.shape.length);
    const given = attrs.batchDims ?? 0;
    check(Number.isInteger(given), () => `batchDims must be an integer, but is ${given}`);
    backend_util.segment_util.collectGatherOpShapeInfo(x as Tensor, indices as Tensor, axis, given);
    const batchDims = given < 0 ? given + indices.shape.length : given;
    const rows = locate(context, indices, sizeFromShape(indices.shape), [x.shape[axis]]);
    return gather(context, x, reshaped(rows, indices.shape), axis, batchDims);
  }),

  kernel<GatherNdInputs>('GatherNd', (context, { params, indices }) => {
    const [shape, count, width] = backend_util.prepareAndValidate(params, indices);
    const axes = params.shape.slice(0, indices.shape[indices.shape.length - 1]);
    const table = reshaped(params, [sizeFromShape(axes), width]);
    return reshaped(gather(context, table, locate(context, indices, count, axes)), shape);
  }),

  kernel<ScatterNdInputs, ScatterNdAttrs>('ScatterNd', (context, inputs, { shape }) => {
    const { indices, updates } = inputs;
    check(updates.shape.length > 0, () => 'updates must not be a scalar');
    const { rows, values, height } = placeUpdates(context, indices, updates, shape);
    return reshaped(sumSegments(context, values, rows, height), shape);
  }),

  kernel<TensorScatterUpdateInputs>('TensorScatterUpdate', (context, inputs) => {
    const { tensor, indices, updates } = inputs;
    const { rows, values, height } = placeUpdates(context, indices, updates, tensor.shape);
    return reshaped(scatter(context, tensor, rows, values, height), tensor.shape);
  }),

  kernel<SparseToDenseInputs, SparseToDenseAttrs>('SparseToDense', (context, inputs, attrs) => {
    const { sparseIndices, sparseValues, defaultValue } = inputs;
    const shape = attrs.outputShape;
    check(sizeFromShape(defaultValue.shape) === 1, () => 'defaultValue must be a scalar');
    const { rows, values, height } = placeUpdates(context, sparseIndices, sparseValues, shape);
    return reshaped(scatter(context, defaultValue, rows, values, height), shape);
  }),
];
