// Ops that move elements, and compute none.

import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { number, numbers, type Operators, oneOf, operator, required } from './operator.js';

export const allAxes = ({ shape }: Operand) => shape.map((_, axis) => axis);

/** `count` places of one axis, from `first` on. */
export function sliceAxis(g: Lowering, x: Operand, axis: number, first: number, count: number) {
  const along = (value: number, rest: (length: number) => number) =>
    x.shape.map((length, at) => (at === axis ? value : rest(length)));
  return ops.slice(
    g,
    x,
    along(first, () => 0),
    along(count, (length) => length),
  );
}

/** Gives a function the axis as the last one, and puts it back in each of the results. */
export function alongLast(
  g: Lowering,
  x: Operand,
  axis: number,
  compute: (x: Operand) => Operand[],
) {
  const [chosen, last] = [ops.axisIndex(axis, x.shape.length), x.shape.length - 1];
  const others = allAxes(x).filter((at) => at !== chosen);
  const back = allAxes(x).map((at) => (at === chosen ? last : others.indexOf(at)));
  return compute(ops.transpose(g, x, [...others, chosen])).map((y) => ops.transpose(g, y, back));
}

/** 0, 1, 2 and so on along one axis of a tensor of that rank, to be broadcast. */
export function countAlong(g: Lowering, length: number, axis: number, rank: number): Operand {
  const shape = Array.from({ length: rank }, (_, at) => (at === axis ? length : 1));
  return ops.reshaped(ops.sequence(g, length, 'int32'), shape);
}

function slice(
  g: Lowering,
  x: Operand,
  starts: number[],
  ends: number[],
  axes?: number[],
  steps?: number[],
) {
  const isEven = [ends, axes, steps].every((list) => !list || list.length === starts.length);
  ops.check(isEven, () => 'starts, ends, axes and steps must have one length');
  const [begin, size, strides] = [x.shape.map(() => 0), [...x.shape], x.shape.map(() => 1)];
  for (const [index, start] of starts.entries()) {
    const axis = ops.axisIndex(axes?.[index] ?? index, x.shape.length);
    const [length, step] = [x.shape[axis], steps?.[index] ?? 1];
    ops.check(step !== 0, () => 'a step must not be 0');
    const within = (place: number, least: number) =>
      Math.min(Math.max(place < 0 ? place + length : place, least), step > 0 ? length : length - 1);
    begin[axis] = within(start, 0);
    size[axis] = Math.max(
      0,
      Math.ceil((within(ends[index], step > 0 ? 0 : -1) - begin[axis]) / step),
    );
    strides[axis] = size[axis] > 1 ? step : 1;
  }
  return ops.slice(g, x, begin, size, strides);
}

function split(g: Lowering, x: Operand, axis: number, lengths?: number[]): Operand[] {
  const total = x.shape[ops.axisIndex(axis, x.shape.length)];
  const each = Math.ceil(total / g.outputCount);
  const even = Array.from({ length: g.outputCount }, (_, at) =>
    Math.max(0, Math.min(each, total - at * each)),
  );
  return ops.split(g, x, axis, lengths?.length ? lengths : even);
}

const padMode = oneOf('constant', 'reflect', 'edge', 'wrap');
type PadMode = ReturnType<typeof padMode.read>;

/** The place in an axis that a place beyond it reads. */
function padSource(mode: PadMode, place: number, length: number): number {
  if (mode === 'edge' || length === 1) return Math.max(0, Math.min(place, length - 1));
  const period = mode === 'wrap' ? length : 2 * length - 2;
  const phase = ((place % period) + period) % period;
  return phase < length ? phase : period - phase;
}

function pad(
  g: Lowering,
  input: Operand,
  pads: number[],
  mode: PadMode,
  value: Operand | number,
  axes?: number[],
) {
  const named = axes?.map((axis) => ops.axisIndex(axis, input.shape.length)) ?? allAxes(input);
  ops.check(pads.length === 2 * named.length, () => `[${pads}] is not two pads for each axis`);
  const signed = allAxes(input).map((axis) => {
    const at = named.indexOf(axis);
    return at < 0 ? [0, 0] : [pads[at], pads[at + named.length]];
  });
  if (mode === 'constant') {
    const known = typeof value === 'number' ? value : g.knownNumber(value);
    if (known !== undefined) return ops.pad(g, input, signed, known);
    const isInside = ops.pad(g, ops.fill(g, input.shape, 'bool', 1), signed);
    return g.where(isInside, ops.pad(g, input, signed), ops.reshaped(value as Operand, []));
  }
  const [cuts, pairs] = [Math.min, Math.max].map((side) =>
    signed.map((pair) => pair.map((n) => side(n, 0))),
  );
  const x = ops.pad(g, input, cuts);
  if (mode === 'reflect' && pairs.every((pair, axis) => Math.max(...pair) < x.shape[axis])) {
    return ops.mirrorPad(g, x, pairs, mode);
  }
  return pairs.reduce((y, [before, after], axis) => {
    if (before + after === 0) return y;
    const length = x.shape[axis];
    ops.check(length > 0, () => `an empty axis cannot be padded in '${mode}' mode`);
    const sources = g.table(before + length + after, (at) => padSource(mode, at - before, length));
    return ops.take(g, y, g.integers(sources), axis);
  }, x);
}

function depthToSpace(g: Lowering, x: Operand, block: number, mode: 'DCR' | 'CRD'): Operand {
  const image = ops.channelsLast(g, x);
  const [batch, height, width, depth] = image.shape;
  if (mode === 'DCR') return ops.channelsFirst(g, ops.depthToSpace(g, image, block));
  ops.checkRank('the input', x, 4);
  const channels = depth / block ** 2;
  ops.checkCount('the depth over the square of the block size', channels);
  const blocks = ops.reshaped(image, [batch, height, width, channels, block, block]);
  const pixels = ops.transpose(g, blocks, [0, 1, 4, 2, 5, 3]);
  return ops.channelsFirst(
    g,
    ops.reshaped(pixels, [batch, height * block, width * block, channels]),
  );
}

function spaceToDepth(g: Lowering, x: Operand, block: number): Operand {
  ops.checkRank('the input', x, 4);
  const [batch, channels] = x.shape;
  const [rows, columns] = x.shape.slice(2).map((length) => length / block);
  ops.checkCounts('the height and the width over the block size', [rows, columns], 2);
  const blocks = ops.reshaped(ops.channelsLast(g, x), [
    batch,
    rows,
    block,
    columns,
    block,
    channels,
  ]);
  const pixels = ops.transpose(g, blocks, [0, 1, 3, 2, 4, 5]);
  return ops.channelsFirst(
    g,
    ops.reshaped(pixels, [batch, rows, columns, block * block * channels]),
  );
}

const moves = { takesSaturated: true };

export const layoutOperators: Operators = {
  Transpose: operator({
    ...moves,
    attributes: { perm: numbers },
    lower: (g, [x], { perm }) => ops.transpose(g, x, perm ?? allAxes(x).reverse()),
  }),
  Concat: operator({
    ...moves,
    attributes: { axis: required(number) },
    lower(g, inputs, { axis }) {
      // As in onnxruntime, a part without values may have any shape.
      const filled = inputs.filter(({ shape }) => !shape.includes(0));
      return ops.concat(g, filled.length > 0 ? filled : inputs, axis);
    },
  }),
  Split: operator({
    ...moves,
    attributes: { axis: 0, split: numbers },
    lower: (g, [x], { axis, split: lengths }) => split(g, x, axis, lengths),
  }),
  'Split@13': operator({
    ...moves,
    attributes: { axis: 0, num_outputs: number },
    settings: [1],
    lower: (g, [x, lengths], { axis }) => split(g, x, axis, g.list(lengths)),
  }),
  Slice: operator({
    ...moves,
    attributes: { starts: required(numbers), ends: required(numbers), axes: numbers },
    lower: (g, [x], { starts, ends, axes }) => slice(g, x, starts, ends, axes),
  }),
  'Slice@10': operator({
    ...moves,
    inputs: 3,
    settings: [1, 2, 3, 4],
    lower: (g, [x, starts, ends, axes, steps]) =>
      slice(g, x, g.list(starts), g.list(ends), g.list(axes), g.list(steps)),
  }),
  Expand: operator({
    ...moves,
    inputs: 2,
    settings: [1],
    lower: (g, [x, shape]) => ops.broadcastTo(g, x, ops.broadcastShapes(x.shape, g.list(shape))),
  }),
  Tile: operator({
    ...moves,
    inputs: 2,
    settings: [1],
    lower: (g, [x, repeats]) => ops.tile(g, x, g.list(repeats)),
  }),
  Pad: operator({
    attributes: { pads: required(numbers), mode: padMode, value: 0 },
    lower: (g, [x], { pads, mode, value }) => pad(g, x, pads, mode, value),
  }),
  'Pad@11': operator({
    inputs: 2,
    attributes: { mode: padMode },
    settings: [1, 3],
    lower: (g, [x, pads, value, axes], { mode }) =>
      pad(g, x, g.list(pads), mode, value && ops.sizeOf(value.shape) > 0 ? value : 0, g.list(axes)),
  }),
  CenterCropPad: operator({
    inputs: 2,
    attributes: { axes: numbers },
    settings: [1],
    lower(g, [x, shape], { axes = allAxes(x) }) {
      const gains = g
        .list(shape)
        .map((length, at) => length - x.shape[ops.axisIndex(axes[at], x.shape.length)]);
      const before = gains.map((gain) => Math.trunc(gain / 2));
      return pad(
        g,
        x,
        [...before, ...gains.map((gain, at) => gain - before[at])],
        'constant',
        0,
        axes,
      );
    },
  }),
  DepthToSpace: operator({
    attributes: { blocksize: required(number), mode: oneOf('DCR', 'CRD') },
    lower: (g, [x], { blocksize, mode }) => depthToSpace(g, x, blocksize, mode),
  }),
  SpaceToDepth: operator({
    attributes: { blocksize: required(number) },
    lower: (g, [x], { blocksize }) => spaceToDepth(g, x, blocksize),
  }),
  Trilu: operator({
    attributes: { upper: 1 },
    lower(g, [x, offset], { upper }) {
      const [rows, columns] = x.shape.slice(-2);
      const diagonals = g.subtract(countAlong(g, columns, 1, 2), countAlong(g, rows, 0, 2));
      const k = offset ? ops.reshaped(offset, []) : 0;
      return g.where(upper ? g.less(diagonals, k) : g.less(k, diagonals), 0, x);
    },
  }),
};
