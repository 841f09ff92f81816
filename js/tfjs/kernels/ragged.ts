import {
  type KernelConfig,
  type RaggedGatherInputs,
  type RaggedRangeInputs,
  type RaggedTensorToTensorAttrs,
  type RaggedTensorToTensorInputs,
  type TypedArray,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { raggedCellsParams } from '../../generated/params.js';
import {
  broadcastTo,
  cast,
  check,
  checkDtype,
  checkRank,
  fill,
  realTypes,
  reshaped,
  scatterRows,
  sequence,
  slice,
  take,
} from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import {
  type Context,
  checkVerbatim,
  type Given,
  kernel,
  type TensorInfo,
  VerbatimError,
} from './kernel.js';

const { sizeFromShape } = util;

type Ranges = Given<RaggedRangeInputs>;

/** Each operand is a scalar, or a vector with a value for each row. */
function rangeSplits(context: Context, { starts, limits, deltas }: Ranges): TensorInfo {
  for (const [name, operand] of Object.entries({ starts, limits, deltas })) {
    checkDtype(name, operand, realTypes);
    checkVerbatim(operand.shape.length <= 1, () => `${name} must be a scalar or vector`);
  }
  const [rows = 1, ...others] = [...starts.shape, ...limits.shape, ...deltas.shape];
  checkVerbatim(
    others.every((length) => length === rows),
    () => 'starts, limits, and deltas must have the same shape',
  );
  try {
    return context.run(Op.rangeSplits, [starts, limits, deltas], {
      shape: [rows + 1],
      dtype: 'int32',
    });
  } catch (error) {
    const { message } = error as Error;
    throw message.startsWith('Requires') ? new VerbatimError(message) : error;
  }
}

/** Returns the splits and the values of one range a row. */
function raggedRange(context: Context, ranges: Ranges): TensorInfo[] {
  const { starts, deltas } = ranges;
  const splits = rangeSplits(context, ranges);
  const values = context.run(Op.rangeValues, [splits, starts, deltas], {
    shape: [context.read(splits)[splits.shape[0] - 1]],
    dtype: starts.dtype === 'float32' ? 'float32' : 'int32',
  });
  return [splits, cast(context, values, starts.dtype)];
}

function readPartition(context: Context, partition: TensorInfo): TypedArray {
  checkDtype('a row partition', partition, ['int32']);
  checkRank('a row partition', partition, 1);
  return context.read(partition);
}

/** Checks splits that may point as far as `limit`, and returns the length of the longest row. */
function widestSplit(splits: TypedArray, limit: number): number {
  checkVerbatim(splits.length > 0, () => 'Ragged splits may not be empty');
  checkVerbatim(splits[0] >= 0, () => 'Ragged splits must be non-negative');
  checkVerbatim(
    splits[splits.length - 1] <= limit,
    () => 'Ragged splits must not point past values',
  );
  let widest = 0;
  for (let i = 1; i < splits.length; i++) {
    checkVerbatim(
      splits[i] >= splits[i - 1],
      () => 'Ragged splits must be sorted in ascending order',
    );
    widest = Math.max(widest, splits[i] - splits[i - 1]);
  }
  return widest;
}

/** Checks the ids of `rows` rows, and returns the length of the longest run of one id. */
function widestRun(ids: TypedArray, rows: number): number {
  let widest = 0;
  for (let i = 0, first = 0; i < ids.length; i++) {
    check(ids[i] >= 0 && ids[i] < rows, () => `the row id ${ids[i]} is not in [0, ${rows})`);
    if (ids[i] !== ids[first]) first = i;
    widest = Math.max(widest, i - first + 1);
  }
  return widest;
}

function checkIndices(context: Context, indices: TensorInfo, rows: number): void {
  checkDtype('indices', indices, ['int32']);
  const list = context.read(indices);
  const bad = list.findIndex((row) => row < 0 || row >= rows);
  checkVerbatim(bad < 0, () => {
    const place = util.indexToLoc(bad, indices.shape.length, util.computeStrides(indices.shape));
    return `indices[${place}] = ${list[bad]} is not in [0, ${rows})`;
  });
}

const raggedGatherConfig = kernel<RaggedGatherInputs>('RaggedGather', (context, inputs) => {
  const { paramsNestedSplits: levels, paramsDenseValues: values, indices } = inputs;
  check(levels.length > 0, () => 'paramsNestedSplits must be non empty');
  checkVerbatim(values.shape.length > 0, () => 'params.rank must be nonzero');
  const heights = [...levels.map(({ shape }) => shape[0] - 1), values.shape[0]];
  for (const [depth, splits] of levels.entries()) {
    widestSplit(readPartition(context, splits), heights[depth + 1]);
  }
  checkIndices(context, indices, heights[0]);
  // Each axis of the indices but the first adds a level whose rows have one length.
  const newLevels = indices.shape.slice(1).map((length, axis) => {
    const height = sizeFromShape(indices.shape.slice(0, axis + 1));
    return sequence(context, height + 1, 'int32', 0, length);
  });
  const deltas = fill(context, [], 'int32', 1);
  let rows = reshaped(indices, [sizeFromShape(indices.shape)]);
  for (const [depth, splits] of levels.entries()) {
    const starts = take(context, splits, rows);
    const limits = take(context, slice(context, splits, [1], [heights[depth]]), rows);
    const [newSplits, items] = raggedRange(context, { starts, limits, deltas });
    if (depth > 0 || indices.shape.length > 0) newLevels.push(newSplits);
    rows = items;
  }
  return [...newLevels, take(context, values, rows)];
});

interface Level {
  partition: TensorInfo;
  isSplits: boolean;
  items: number;
  widest: number;
}

/** Checks the row partitions, and returns the number of outermost rows and each ragged level. */
function readLevels(context: Context, partitions: TensorInfo[], types: string[]) {
  check(
    types.length > 0 && types.length === partitions.length,
    () => `there are ${partitions.length} row partitions for ${types.length} types`,
  );
  const hasHeight = types[0] === 'FIRST_DIM_SIZE';
  check(hasHeight || types[0] === 'ROW_SPLITS', () => `the first partition cannot be ${types[0]}`);
  const height = hasHeight ? context.read(partitions[0])[0] : partitions[0].shape[0] - 1;
  check(Number.isInteger(height) && height >= 0, () => 'the first partition gives no row count');
  const levels: Level[] = [];
  for (let index = Number(hasHeight), rows = height; index < types.length; index++) {
    const [partition, type] = [partitions[index], types[index]];
    const isSplits = type === 'ROW_SPLITS';
    check(isSplits || type === 'VALUE_ROWIDS', () => `the partition type ${type} is not supported`);
    const list = readPartition(context, partition);
    check(!isSplits || list.length <= rows + 1, () => `the splits describe more than ${rows} rows`);
    const widest = isSplits ? widestSplit(list, Infinity) : widestRun(list, rows);
    rows = isSplits ? list[list.length - 1] : list.length;
    levels.push({ partition, isSplits, items: rows, widest });
  }
  return { height, levels };
}

/** The wanted shape, where -1 as a scalar or as a dimension stands for the natural one. */
function denseShape(context: Context, wanted: TensorInfo, natural: number[], raggedRank: number) {
  checkDtype('shape', wanted, ['int32']);
  const given = Array.from(context.read(wanted));
  if (wanted.shape.length === 0 && given[0] === -1) return natural;
  const shape = given.map((length, axis) => (length === -1 ? natural[axis] : length));
  check(
    wanted.shape.length === 1 &&
      shape.length === natural.length &&
      shape.every((length, axis) => axis <= raggedRank || length === natural[axis]),
    () => `the shape [${given}] and the ragged tensor's, [${natural}], are incompatible`,
  );
  return shape;
}

/** The default value, broadcast to the shape of one of the values. */
function defaultRow(context: Context, defaultValue: TensorInfo, rowShape: number[]): TensorInfo {
  const missing = rowShape.length - defaultValue.shape.length;
  check(
    missing >= 0 &&
      defaultValue.shape.every((length, axis) => [1, rowShape[missing + axis]].includes(length)),
    () => `defaultValue, [${defaultValue.shape}], and values of [${rowShape}] are incompatible`,
  );
  return broadcastTo(context, defaultValue, rowShape);
}

const toTensorConfig = kernel<RaggedTensorToTensorInputs, RaggedTensorToTensorAttrs>(
  'RaggedTensorToTensor',
  (context, inputs, { rowPartitionTypes }) => {
    const { values } = inputs;
    const { height, levels } = readLevels(context, inputs.rowPartitionTensors, rowPartitionTypes);
    const [count, ...rowShape] = values.shape;
    const natural = [height, ...levels.map(({ widest }) => widest), ...rowShape];
    const shape = denseShape(context, inputs.shape, natural, levels.length);
    checkedSize(shape);
    const items = levels[levels.length - 1]?.items ?? height;
    check(items <= count, () => `the partitions hold ${items} values, not [${values.shape}]`);
    let rows = shape[0];
    let cells = levels.length === 0 ? [sequence(context, items, 'int32')] : [];
    for (const [depth, { partition, isSplits, items }] of levels.entries()) {
      const output = { shape: [items], dtype: partition.dtype };
      const params = raggedCellsParams(isSplits, rows, shape[depth + 1]);
      cells = [context.run(Op.raggedCells, [partition, ...cells], output, params)];
      rows *= shape[depth + 1];
    }
    const width = sizeFromShape(rowShape);
    const updates = slice(context, reshaped(values, [count, width]), [0, 0], [items, width]);
    const background = defaultRow(context, inputs.defaultValue, rowShape);
    return reshaped(scatterRows(context, background, cells[0], updates, rows), shape);
  },
);

export const raggedConfigs: KernelConfig[] = [
  kernel<RaggedRangeInputs>('RaggedRange', raggedRange),
  raggedGatherConfig,
  toTensorConfig,
];
