import {
  add,
  clone,
  type GatherV2Attrs,
  gather,
  greaterEqual,
  less,
  logicalAnd,
  type MirrorPadAttrs,
  type PadV2Attrs,
  pad,
  type Rank,
  range,
  reshape,
  reverse,
  type SplitVAttrs,
  scalar,
  split,
  type Tensor,
  type TileAttrs,
  transpose,
  type UnpackAttrs,
  type UnsortedSegmentSumAttrs,
  unsortedSegmentSum,
  util,
  where,
} from '@tensorflow/tfjs-core';
import { type Gradient, type Gradients, sumTo, zerosFor } from './gradient.js';

type Pair = [number, number];

const padAxis = (x: Tensor, axis: number, pair: Pair) =>
  pad(
    x,
    x.shape.map((_, index): Pair => (index === axis ? pair : [0, 0])),
  );

/** Folds the two borders of an axis back onto the values that they mirror. */
function foldBorders(dy: Tensor, axis: number, [before, after]: Pair, edge: number): Tensor {
  if (before + after === 0) return dy;
  const size = dy.shape[axis] - before - after;
  const [first, middle, last] = split(dy, [before, size, after], axis);
  const left = padAxis(reverse(first, axis), axis, [edge, size - edge - before]);
  const right = padAxis(reverse(last, axis), axis, [size - edge - after, edge]);
  return add(add(middle, left), right);
}

/** One sum over all copies. Neighbouring axes are merged, which keeps the rank from doubling. */
const tile: Gradient<TileAttrs> = ({ x }, { reps }) => ({
  gradFunc: (dy) => ({
    x() {
      const [copies, original] = [[1], [1]];
      x.shape.forEach((size, axis) => {
        if (reps[axis] !== 1) {
          copies.push(reps[axis], 1);
          original.push(1, 1);
        }
        copies[copies.length - 1] *= size;
        original[original.length - 1] *= size;
      });
      if (dy.size === 0) return zerosFor(x);
      return reshape(sumTo(reshape(dy, copies), original), x.shape);
    },
  }),
});

const gathered: Gradient<GatherV2Attrs> = ({ x, indices }, attrs) => ({
  inputsToSave: ['indices'],
  gradFunc: (dy, [saved]) => ({
    x() {
      const [axis] = util.parseAxisParam(attrs.axis ?? 0, x.shape);
      const given = attrs.batchDims ?? 0;
      const batchDims = given < 0 ? given + saved.rank : given;
      const sizeOf = (from: number, to?: number) => util.sizeFromShape(x.shape.slice(from, to));
      const [batch, outer, inner] = [
        sizeOf(0, batchDims),
        sizeOf(batchDims, axis),
        sizeOf(axis + 1),
      ];
      const length = x.shape[axis];
      if (dy.size === 0) return zerosFor(x);
      // Each entry of the batch gets segments of its own.
      const rows = reshape(saved, [batch, -1]);
      const starts = () => reshape(range(0, batch * length, length, 'int32'), [batch, 1]);
      const segments = reshape<Rank.R1>(batch === 1 ? rows : add(rows, starts()), [-1]);
      const swapped = (values: Tensor, first: number, second: number) =>
        outer === 1
          ? values
          : transpose(reshape(values, [batch, first, second, inner]), [0, 2, 1, 3]);
      const slices = reshape(swapped(dy, outer, -1), [-1, outer * inner]);
      const sums = unsortedSegmentSum(slices, segments, batch * length);
      return reshape(swapped(sums, length, outer), x.shape);
    },
    indices: () => zerosFor(indices),
  }),
});

/** A row whose segment does not exist reads an added row of zeros. */
const segmentSum: Gradient<UnsortedSegmentSumAttrs> = ({ segmentIds }, { numSegments }) => ({
  inputsToSave: ['segmentIds'],
  gradFunc: (dy, [ids]) => ({
    x() {
      const [zero, count] = [scalar(0, 'int32'), scalar(numSegments, 'int32')];
      const exists = logicalAnd(greaterEqual(ids, zero), less(ids, count));
      return gather(padAxis(dy, 0, [0, 1]), where(exists, ids, count));
    },
    segmentIds: () => zerosFor(segmentIds),
  }),
});

/** With one result, the engine passes dy by itself, and tfjs's gradient expects a list. */
const ofOnePart = (name: string, shape: number[]) => ({
  gradFunc: (dy: Tensor) => ({ [name]: () => reshape(dy, shape) }),
});

export const layoutGradients: Gradients = {
  Tile: tile,
  GatherV2: gathered,
  UnsortedSegmentSum: segmentSum,

  // Negative padding crops, so padding and cropping undo each other.
  PadV2: (_, { paddings }: PadV2Attrs) => ({
    gradFunc: (dy) => ({
      x: () =>
        pad(
          dy,
          paddings.map(([before, after]): Pair => [-before, -after]),
        ),
    }),
  }),

  MirrorPad: (_, { paddings, mode }: MirrorPadAttrs) => ({
    gradFunc: (dy) => ({
      x: () =>
        paddings.reduce(
          (folded, pair, axis) => foldBorders(folded, axis, pair, Number(mode === 'reflect')),
          clone(dy),
        ),
    }),
  }),

  SplitV: ({ x }, { numOrSizeSplits: parts }: SplitVAttrs) =>
    (typeof parts === 'number' ? parts : parts.length) === 1 ? ofOnePart('x', x.shape) : undefined,

  Unpack: ({ value: { shape } }, { axis }: UnpackAttrs) =>
    shape[axis < 0 ? axis + shape.length : axis] === 1 ? ofOnePart('value', shape) : undefined,
};
