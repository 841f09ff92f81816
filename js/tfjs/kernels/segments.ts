import {
  type BincountInputs,
  backend_util,
  type DenseBincountAttrs,
  type KernelConfig,
  type SparseSegmentSumInputs,
  type UnsortedSegmentSumAttrs,
  type UnsortedSegmentSumInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import {
  cast,
  castReal,
  check,
  checkCount,
  checkDtype,
  checkRank,
  realTypes,
  reshaped,
  sumSegments,
} from '../../ops/index.js';
import { type Context, checkVerbatim, kernel, type TensorInfo } from './kernel.js';

const { sizeFromShape } = util;

/** Checks that the ids are sorted, and returns how many segments they span. */
function countSegments(ids: ArrayLike<number>): number {
  if (ids.length === 0) return 0;
  const segments = ids[ids.length - 1] + 1;
  checkVerbatim(segments > 0, backend_util.getSparseSegmentReductionNegativeSegmentIdsErrorMessage);
  for (let i = 0; i < ids.length; i++) {
    const [id, next] = [ids[i], i + 1 < ids.length ? ids[i + 1] : segments];
    if (next === id) continue;
    checkVerbatim(
      next > id,
      backend_util.getSparseSegmentReductionNonIncreasingSegmentIdsErrorMessage,
    );
    checkVerbatim(id >= 0 && id < segments, () =>
      backend_util.getSparseSegmentReductionSegmentIdOutOfRangeErrorMessage(id, segments),
    );
  }
  return segments;
}

const sparseSegmentConfig = (name: string, isMean: boolean) =>
  kernel<SparseSegmentSumInputs>(name, (context, { data, indices, segmentIds }) => {
    check(data.shape.length > 0, () => 'data must not be a scalar');
    checkRank('indices', indices, 1);
    util.assertShapesMatch(indices.shape, segmentIds.shape, 'indices and segmentIds:');
    const [rows, ids] = [indices, segmentIds].map((input) => castReal(context, input, 'int32'));
    const [height, ...rest] = data.shape;
    const segments = countSegments(context.read(ids));
    const listed = context.read(rows);
    const bad = listed.findIndex((row) => row < 0 || row >= height);
    check(bad < 0, () =>
      backend_util.getSparseSegmentReductionIndicesOutOfRangeErrorMessage(bad, listed[bad], height),
    );
    const matrix = reshaped(data, [height, sizeFromShape(rest)]);
    const sums = sumSegments(context, matrix, ids, segments, { rows, isMean });
    return reshaped(sums, [segments, ...rest]);
  });

/** Counts each row of x apart. Without weights, the empty tensor still decides the dtype. */
function bincount(context: Context, x: TensorInfo, weights: TensorInfo, attrs: DenseBincountAttrs) {
  checkDtype('x', x, ['int32']);
  checkDtype('weights', weights, realTypes);
  checkCount('size', attrs.size);
  const isWeighted = sizeFromShape(weights.shape) > 0 && !attrs.binaryOutput;
  const dtype = isWeighted && weights.dtype === 'float32' ? 'float32' : 'int32';
  const inputs = isWeighted ? [x, cast(context, weights, dtype)] : [x];
  const sums = context.run(Op.bincount, inputs, { shape: [x.shape[0], attrs.size], dtype });
  return cast(context, attrs.binaryOutput ? cast(context, sums, 'bool') : sums, weights.dtype);
}

const bincountConfig = (name: string, keepsRows: boolean) =>
  kernel<BincountInputs, DenseBincountAttrs>(name, (context, { x, weights }, attrs) => {
    if (keepsRows && x.shape.length > 1) {
      checkRank('x', x, 2);
      return bincount(context, x, weights, attrs);
    }
    const row = reshaped(x, [1, sizeFromShape(x.shape)]);
    return reshaped(bincount(context, row, weights, attrs), [attrs.size]);
  });

export const segmentConfigs: KernelConfig[] = [
  kernel<UnsortedSegmentSumInputs, UnsortedSegmentSumAttrs>(
    'UnsortedSegmentSum',
    (context, { x, segmentIds }, { numSegments }) => {
      checkCount('numSegments', numSegments);
      check(
        segmentIds.shape.every((length, axis) => length === x.shape[axis]),
        () => `the shape of x, [${x.shape}], must start with segmentIds', [${segmentIds.shape}]`,
      );
      const count = sizeFromShape(segmentIds.shape);
      const rest = x.shape.slice(segmentIds.shape.length);
      const addends = x.dtype === 'bool' ? cast(context, x, 'int32') : x;
      const matrix = reshaped(addends, [count, sizeFromShape(rest)]);
      const ids = reshaped(castReal(context, segmentIds, 'int32'), [count]);
      return reshaped(sumSegments(context, matrix, ids, numSegments), [numSegments, ...rest]);
    },
  ),
  sparseSegmentConfig('SparseSegmentSum', false),
  sparseSegmentConfig('SparseSegmentMean', true),
  bincountConfig('Bincount', false),
  bincountConfig('DenseBincount', true),
];
