import {
  backend_util,
  type KernelConfig,
  type SparseFillEmptyRowsInputs,
  type SparseReshapeInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import {
  check,
  checkCount,
  checkCounts,
  checkDtype,
  checkRank,
  reindex,
  reshaped,
  scatterRows,
  slice,
} from '../../ops/index.js';
import { type Context, checkVerbatim, kernel, type TensorInfo } from './kernel.js';

const { sizeFromShape } = util;

/** Reads an int32 vector that decides a shape. */
function readIntegers(context: Context, name: string, vector: TensorInfo): number[] {
  checkDtype(name, vector, ['int32']);
  checkRank(name, vector, 1);
  return Array.from(context.read(vector));
}

function checkRows(context: Context, indices: TensorInfo, rows: number): void {
  const [count, rank] = indices.shape;
  check(rows > 0 || count === 0, () =>
    backend_util.getSparseFillEmptyRowsIndicesDenseShapeMismatch(count),
  );
  const coordinates = context.read(indices);
  for (let i = 0; i < count; i++) {
    const row = coordinates[i * rank];
    checkVerbatim(row >= 0, () =>
      backend_util.getSparseFillEmptyRowsNegativeIndexErrorMessage(i, row),
    );
    checkVerbatim(row < rows, () =>
      backend_util.getSparseFillEmptyRowsOutOfRangeIndexErrorMessage(i, row, rows),
    );
  }
}

/** The wanted shape with its -1, if it has one, worked out. */
function resolveShape(shape: number[], wanted: number[]): number[] {
  const negative = wanted.findIndex((length) => length < -1);
  checkVerbatim(negative < 0, () =>
    backend_util.getSparseReshapeNegativeOutputDimErrorMessage(negative, wanted[negative]),
  );
  const size = sizeFromShape(shape);
  check(Number.isSafeInteger(size), () => `the shape [${shape}] has more than 2^53 cells`);
  const open = wanted.indexOf(-1);
  const resolved = wanted.map(Math.abs);
  if (open >= 0) {
    const second = wanted.indexOf(-1, open + 1);
    const known = sizeFromShape(resolved);
    check(second < 0, () =>
      backend_util.getSparseReshapeMultipleNegativeOneOutputDimErrorMessage(open, second),
    );
    check(known > 0, backend_util.getSparseReshapeEmptyTensorZeroOutputDimErrorMessage);
    check(size % known === 0, () =>
      backend_util.getSparseReshapeInputOutputMultipleErrorMessage(shape, resolved),
    );
    resolved[open] = size / known;
  }
  check(sizeFromShape(resolved) === size, () =>
    backend_util.getSparseReshapeInputOutputMismatchErrorMessage(shape, resolved),
  );
  return resolved;
}

export const sparseConfigs: KernelConfig[] = [
  kernel<SparseFillEmptyRowsInputs>('SparseFillEmptyRows', (context, inputs) => {
    const { indices, values, denseShape, defaultValue } = inputs;
    checkDtype('indices', indices, ['int32']);
    checkRank('indices', indices, 2);
    checkRank('defaultValue', defaultValue, 0);
    const [count, rank] = indices.shape;
    util.assertShapesMatch(values.shape, [count], 'values and indices:');
    const [rows] = readIntegers(context, 'denseShape', denseShape);
    checkCount('the first dimension of denseShape', rows);
    checkRows(context, indices, rows);
    const [padded, isEmpty, places, total] = context.runMany(
      Op.fillEmptyRows,
      [indices],
      [
        { shape: [count + rows, rank], dtype: 'int32' },
        { shape: [rows], dtype: 'bool' },
        { shape: [count], dtype: 'int32' },
        { shape: [], dtype: 'int32' },
      ],
    );
    const [length] = context.read(total);
    const filled = scatterRows(context, defaultValue, places, reshaped(values, [count, 1]), length);
    const coordinates = slice(context, padded, [0, 0], [length, rank]);
    return [coordinates, reshaped(filled, [length]), isEmpty, places];
  }),

  kernel<SparseReshapeInputs>('SparseReshape', (context, inputs) => {
    const { inputIndices } = inputs;
    checkDtype('inputIndices', inputIndices, ['int32']);
    checkRank('inputIndices', inputIndices, 2);
    const shape = readIntegers(context, 'inputShape', inputs.inputShape);
    checkCounts('inputShape', shape, inputIndices.shape[1]);
    const newShape = resolveShape(shape, readIntegers(context, 'newShape', inputs.newShape));
    return [
      reindex(context, inputIndices, shape, newShape),
      context.upload(newShape, [newShape.length], 'int32'),
    ];
  }),
];
