import {
  backend_util,
  Concat,
  type ConcatAttrs,
  DepthToSpace,
  type DepthToSpaceAttrs,
  type DepthToSpaceInputs,
  FlipLeftRight,
  type FlipLeftRightInputs,
  type KernelConfig,
  Pack,
  type PackAttrs,
  Reverse,
  type ReverseAttrs,
  type ReverseInputs,
  Slice,
  type SliceAttrs,
  type SliceInputs,
  SplitV,
  type SplitVAttrs,
  type SplitVInputs,
  StridedSlice,
  type StridedSliceAttrs,
  type StridedSliceInputs,
  slice_util,
  Tile,
  type TileAttrs,
  type TileInputs,
  Transpose,
  type TransposeAttrs,
  type TransposeInputs,
  Unpack,
  type UnpackAttrs,
  type UnpackInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { concatParams, pushSliceAxis } from '../../generated/params.js';
import { axisFlags, axisIndex, checkCount, checkCounts } from './axes.js';
import { cast } from './elementwise.js';
import { type Context, check, checkRank, kernel, reshaped, type TensorInfo } from './kernel.js';
import { move, overStrings } from './strings-layout.js';
import { isChannelsFirst } from './window.js';

export function transpose(context: Context, x: TensorInfo, perm: readonly number[]): TensorInfo {
  const shape = perm.map((axis) => x.shape[axis]);
  const moved = perm.filter((axis) => x.shape[axis] !== 1);
  const keepsOrder = moved.every((axis, index) => index === 0 || moved[index - 1] < axis);
  // A permutation is already a list of TransposeAxis.
  return keepsOrder ? reshaped(x, shape) : move(context, Op.transpose, x, shape, perm);
}

const spatialAxes = ({ shape }: TensorInfo, first: number) =>
  shape.slice(2).map((_, index) => first + index);

/** [batch, channels, spatial...] to [batch, spatial..., channels]. */
export function channelsLast(context: Context, x: TensorInfo): TensorInfo {
  return transpose(context, x, [0, ...spatialAxes(x, 2), 1]);
}

export function channelsFirst(context: Context, x: TensorInfo): TensorInfo {
  return transpose(context, x, [0, x.shape.length - 1, ...spatialAxes(x, 1)]);
}

/** Takes `size` elements along each axis from `begin` on, `steps` apart. */
export function slice(
  context: Context,
  x: TensorInfo,
  begin: readonly number[],
  size: readonly number[],
  steps: readonly number[] = begin.map(() => 1),
): TensorInfo {
  const isWhole = x.shape.every(
    (length, axis) => size[axis] === length && (steps[axis] === 1 || length <= 1),
  );
  if (isWhole) return x;
  const params: number[] = [];
  for (let axis = 0; axis < begin.length; axis++) pushSliceAxis(params, begin[axis], steps[axis]);
  return move(context, Op.slice, x, [...size], params);
}

/** The tensors must share a dtype, and a shape but for `axis`. */
function concat(context: Context, tensors: readonly TensorInfo[], axis: number): TensorInfo {
  const shape = [...tensors[0].shape];
  shape[axis] = tensors.reduce((length, tensor) => length + tensor.shape[axis], 0);
  const parts = tensors.filter((tensor) => tensor.shape[axis] > 0);
  if (parts.length <= 1) return parts[0] ?? tensors[0];
  return overStrings(context, parts, (inputs) =>
    context.run(Op.concat, inputs, { shape, dtype: inputs[0].dtype }, concatParams(axis)),
  );
}

function reverse(context: Context, x: TensorInfo, reversed: readonly boolean[]): TensorInfo {
  const begin = x.shape.map((length, axis) => (reversed[axis] ? length - 1 : 0));
  const steps = reversed.map((flag) => (flag ? -1 : 1));
  return slice(context, x, begin, x.shape, steps);
}

function split(context: Context, x: TensorInfo, axis: number, lengths: number[]): TensorInfo[] {
  return overStrings(context, [x], ([whole]) => {
    const begin = x.shape.map(() => 0);
    const size = [...x.shape];
    return lengths.map((length) => {
      size[axis] = length;
      const part = slice(context, whole, begin, size);
      begin[axis] += length;
      return part;
    });
  });
}

/** Each part becomes a tensor, which takes a few hundred bytes of JavaScript's heap. */
const maxParts = 2 ** 22;

function equalParts(count: number, length: number): number[] {
  check(count <= maxParts, () => `${count} parts are too many: the limit is ${maxParts}`);
  return new Array(count).fill(length);
}

/** The length of each part. One of those listed may be -1, which stands for the rest. */
function splitLengths(total: number, parts: number | number[]): number[] {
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

function depthToSpace(context: Context, x: TensorInfo, attrs: DepthToSpaceAttrs): TensorInfo {
  const { blockSize: block, dataFormat } = attrs;
  checkRank('x', x, 4);
  checkCount('blockSize', block, 1);
  const first = isChannelsFirst(dataFormat);
  const [batch, height, width, depth] = (first ? [0, 2, 3, 1] : [0, 1, 2, 3]).map(
    (axis) => x.shape[axis],
  );
  const channels = depth / block ** 2;
  check(Number.isInteger(channels), () => `the depth ${depth} is no multiple of ${block ** 2}`);
  const plane = [height * block, width * block];
  if (first) {
    const blocks = reshaped(x, [batch, block, block, channels, height, width]);
    return reshaped(transpose(context, blocks, [0, 3, 4, 1, 5, 2]), [batch, channels, ...plane]);
  }
  const blocks = reshaped(x, [batch, height, width, block, block, channels]);
  return reshaped(transpose(context, blocks, [0, 1, 3, 2, 4, 5]), [batch, ...plane, channels]);
}

export const layoutConfigs: KernelConfig[] = [
  kernel<TransposeInputs, TransposeAttrs>(Transpose, (context, { x }, { perm }) => {
    check(
      perm?.length === x.shape.length && x.shape.every((_, axis) => perm.includes(axis)),
      () => `perm must list each of the ${x.shape.length} axes once, but is [${perm}]`,
    );
    return transpose(context, x, perm);
  }),

  kernel<SliceInputs, SliceAttrs>(Slice, (context, { x }, attrs) => {
    const [begin, size] = slice_util.parseSliceParams(x, attrs.begin, attrs.size);
    slice_util.assertParamsValid(x, begin, size);
    checkCounts('begin', begin, x.shape.length);
    checkCounts('size', size, x.shape.length);
    return slice(context, x, begin, size);
  }),

  kernel<StridedSliceInputs, StridedSliceAttrs>(StridedSlice, (context, { x }, attrs) =>
    stridedSlice(context, x, attrs),
  ),

  kernel<ReverseInputs, ReverseAttrs>(Reverse, (context, { x }, { dims }) =>
    reverse(context, x, axisFlags(dims, x.shape.length)),
  ),

  kernel<FlipLeftRightInputs>(FlipLeftRight, (context, { image }) => {
    checkRank('image', image, 4);
    return reverse(context, image, [false, false, true, false]);
  }),

  kernel<TileInputs, TileAttrs>(Tile, (context, { x }, { reps }) => {
    checkCounts('reps', reps, x.shape.length);
    const shape = x.shape.map((length, axis) => length * reps[axis]);
    return util.arraysEqual(shape, x.shape) ? x : move(context, Op.tile, x, shape);
  }),

  kernel<SplitVInputs, SplitVAttrs>(SplitV, (context, { x }, attrs) => {
    const axis = axisIndex(attrs.axis ?? 0, x.shape.length);
    return split(context, x, axis, splitLengths(x.shape[axis], attrs.numOrSizeSplits));
  }),

  kernel<UnpackInputs, UnpackAttrs>(Unpack, (context, { value }, attrs) => {
    const axis = axisIndex(attrs.axis ?? 0, value.shape.length);
    const shape = value.shape.filter((_, index) => index !== axis);
    const parts = split(context, value, axis, equalParts(value.shape[axis], 1));
    return parts.map((part) => reshaped(part, shape));
  }),

  kernel<TensorInfo[], ConcatAttrs>(Concat, (context, tensors, attrs) => {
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

  kernel<TensorInfo[], PackAttrs>(Pack, (context, tensors, attrs) => {
    check(tensors.length > 0, () => 'there must be at least one tensor');
    const { dtype } = tensors[0];
    const shape = [...tensors[0].shape];
    for (const tensor of tensors) {
      util.assertShapesMatch(shape, tensor.shape);
      check(tensor.dtype === dtype, () => `${dtype} cannot be stacked with ${tensor.dtype}`);
    }
    const axis = axisIndex(attrs.axis ?? 0, shape.length + 1);
    shape.splice(axis, 0, 1);
    return concat(
      context,
      tensors.map((tensor) => reshaped(tensor, shape)),
      axis,
    );
  }),

  kernel<DepthToSpaceInputs, DepthToSpaceAttrs>(DepthToSpace, (context, { x }, attrs) =>
    depthToSpace(context, x, attrs),
  ),
];
