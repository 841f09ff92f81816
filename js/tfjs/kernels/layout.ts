import {
  backend_util,
  type ConcatAttrs,
  type DepthToSpaceAttrs,
  type DepthToSpaceInputs,
  type FlipLeftRightInputs,
  type KernelConfig,
  type PackAttrs,
  type ReverseAttrs,
  type ReverseInputs,
  type SliceAttrs,
  type SliceInputs,
  type SplitVAttrs,
  type SplitVInputs,
  type StridedSliceAttrs,
  type StridedSliceInputs,
  slice_util,
  type TileAttrs,
  type TileInputs,
  type TransposeAttrs,
  type TransposeInputs,
  type UnpackAttrs,
  type UnpackInputs,
  util,
} from '@tensorflow/tfjs-core';
import {
  axisIndex,
  cast,
  check,
  checkCounts,
  checkRank,
  concat,
  depthToSpace,
  reshaped,
  reverse,
  slice,
  split,
  stack,
  tile,
  transpose,
  unstack,
} from '../../ops/index.js';
import { overStrings } from '../strings.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';
import { isChannelsFirst } from './window.js';

function stridedSlice(context: Context, x: TensorInfo, attrs: StridedSliceAttrs): TensorInfo {
  const { begin, end, strides, finalShape } = slice_util.sliceInfo(
    x.shape,
    attrs.begin,
    attrs.end,
    attrs.strides,
    attrs.beginMask,
    attrs.endMask,
    attrs.ellipsisMask,
    attrs.newAxisMask,
    attrs.shrinkAxisMask,
  );
  check(
    [begin, end, strides].every((values) => values.every(Number.isInteger)),
    () => 'begin, end and strides must be lists of integers of one length',
  );
  const size = begin.map((first, axis) =>
    Math.max(0, Math.ceil((end[axis] - first) / strides[axis])),
  );
  return reshaped(slice(context, x, begin, size, strides), finalShape);
}

export const layoutConfigs: KernelConfig[] = [
  kernel<TransposeInputs, TransposeAttrs>('Transpose', (context, { x }, { perm }) =>
    transpose(context, x, perm),
  ),

  kernel<SliceInputs, SliceAttrs>('Slice', (context, { x }, attrs) => {
    const [begin, size] = slice_util.parseSliceParams(x, attrs.begin, attrs.size);
    slice_util.assertParamsValid(x, begin, size);
    checkCounts('begin', begin, x.shape.length);
    checkCounts('size', size, x.shape.length);
    return slice(context, x, begin, size);
  }),

  kernel<StridedSliceInputs, StridedSliceAttrs>('StridedSlice', (context, { x }, attrs) =>
    stridedSlice(context, x, attrs),
  ),

  kernel<ReverseInputs, ReverseAttrs>('Reverse', (context, { x }, { dims }) =>
    reverse(context, x, dims),
  ),

  kernel<FlipLeftRightInputs>('FlipLeftRight', (context, { image }) => {
    checkRank('image', image, 4);
    return reverse(context, image, 2);
  }),

  kernel<TileInputs, TileAttrs>('Tile', (context, { x }, { reps }) => tile(context, x, reps)),

  // Strings are numbered once, and not for each part.
  kernel<SplitVInputs, SplitVAttrs>('SplitV', (context, { x }, { axis, numOrSizeSplits }) =>
    overStrings(context, [x], ([whole]) => split(context, whole, axis ?? 0, numOrSizeSplits)),
  ),

  kernel<UnpackInputs, UnpackAttrs>('Unpack', (context, { value }, { axis }) =>
    overStrings(context, [value], ([whole]) => unstack(context, whole, axis ?? 0)),
  ),

  kernel<TensorInfo[], ConcatAttrs>('Concat', (context, tensors, attrs) => {
    check(tensors.length > 0, () => 'there must be at least one tensor');
    const axis = axisIndex(attrs.axis ?? 0, tensors[0].shape.length);
    backend_util.assertParamsConsistent(
      tensors.map(({ shape }) => shape),
      axis,
    );
    // The first part that has values decides the dtype: programs collect onto `tf.tensor([])`.
    const filled = tensors.filter(({ shape }) => !shape.includes(0));
    const kept = filled.length > 0 ? filled : tensors;
    const parts = kept.map((tensor) => cast(context, tensor, kept[0].dtype));
    return concat(context, parts, axis);
  }),

  kernel<TensorInfo[], PackAttrs>('Pack', (context, tensors, { axis }) => {
    for (const { shape } of tensors) util.assertShapesMatch(tensors[0].shape, shape);
    return stack(context, tensors, axis ?? 0);
  }),

  kernel<DepthToSpaceInputs, DepthToSpaceAttrs>('DepthToSpace', (context, { x }, attrs) =>
    depthToSpace(context, x, attrs.blockSize, isChannelsFirst(attrs.dataFormat)),
  ),
];
