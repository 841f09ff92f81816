import { Fn } from '../../generated/ops.js';
import { IndexOrigin } from '../../generated/params.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { scatterElements } from './indexing.js';
import { allAxes, countAlong } from './layout.js';
import {
  type Attributes,
  numbers,
  type Operators,
  oneOf,
  operator,
  required,
  typed,
} from './operator.js';
import { keeping } from './reductions.js';
import { isSame, slidingOf, type WindowAxis, windowAttributes, windowAxes } from './windows.js';

const poolAttributes = { ...windowAttributes, kernel_shape: required(numbers), ceil_mode: 0 };
type PoolAttributes = Attributes<typeof poolAttributes>;

/** How far the last window reaches past the input. It never starts in the padding after it. */
function overhang({ length, span, stride, before, after }: WindowAxis, roundsUp: boolean): number {
  const steps = (length + before + after - span) / stride;
  const isExtra = roundsUp && Math.ceil(steps) * stride < length + before;
  return (isExtra ? Math.ceil(steps) : Math.floor(steps)) * stride + span - length - before;
}

/** The image, channels last, and its windows. Padding that `counts` becomes zeros of the image. */
function pooling(g: Lowering, x: Operand, attributes: PoolAttributes, counts?: 'stated' | 'all') {
  const roundsUp =
    attributes.ceil_mode !== 0 && !isSame(attributes) && attributes.auto_pad !== 'VALID';
  const stated = windowAxes(x.shape.slice(2), attributes.kernel_shape, attributes);
  const ends = stated.map((axis) => overhang(axis, roundsUp));
  const zeros = stated.map(({ before, after }, at) =>
    counts ? [before, counts === 'all' ? Math.max(0, ends[at]) : after] : [0, 0],
  );
  const image = ops.pad(g, ops.channelsLast(g, x), [[0, 0], ...zeros, [0, 0]]);
  const axes = stated.map((axis, at) => ({
    ...axis,
    before: axis.before - zeros[at][0],
    after: ends[at] - zeros[at][1],
  }));
  return [
    image,
    ops.slideWindow(image.shape, attributes.kernel_shape, slidingOf(axes, attributes)),
  ] as const;
}

const spatialAxes = (x: Operand) => allAxes(x).slice(2);

const globalPool = (reduce: ops.Reducer) =>
  operator({ lower: (g, [x]) => keeping(g, reduce, x, spatialAxes(x)) });

const powered = (g: Lowering, x: Operand, p: number) => g.float(Fn.pow, g.float(Fn.abs, x), p);

export const poolOperators: Operators = {
  MaxPool: operator({
    attributes: { ...poolAttributes, storage_order: oneOf(0) },
    lower(g, [x], attributes) {
      const [image, geometry] = pooling(g, x, attributes);
      if (!g.hasOutput(1)) return ops.channelsFirst(g, ops.maxPool(g, image, geometry));
      const [maxima, cells] = ops
        .argmaxPool(g, image, geometry, IndexOrigin.image)
        .map((y) => ops.channelsFirst(g, y));
      const [[batch, channels], rank] = [x.shape, x.shape.length];
      const pixels = ops.apply(
        g,
        Fn.floorDivideInt,
        [cells, g.operand(channels, 'int32')],
        'int32',
      );
      const planes = g.add(
        g.multiply(countAlong(g, batch, 0, rank), channels),
        countAlong(g, channels, 1, rank),
      );
      return [
        maxima,
        typed(g.add(pixels, g.multiply(planes, ops.sizeOf(x.shape.slice(2)))), 'int64'),
      ];
    },
  }),
  AveragePool: operator({
    attributes: { ...poolAttributes, count_include_pad: 0 },
    lower: (g, [x], attributes) =>
      ops.channelsFirst(
        g,
        ops.avgPool(
          g,
          ...pooling(g, x, attributes, attributes.count_include_pad ? 'stated' : undefined),
        ),
      ),
  }),
  LpPool: operator({
    attributes: { ...poolAttributes, p: 2 },
    lower(g, [x], attributes) {
      const means = ops.avgPool(g, ...pooling(g, powered(g, x, attributes.p), attributes, 'all'));
      const sums = g.multiply(means, ops.sizeOf(attributes.kernel_shape));
      return ops.channelsFirst(g, g.float(Fn.pow, sums, 1 / attributes.p));
    },
  }),
  GlobalAveragePool: globalPool(ops.mean),
  GlobalMaxPool: globalPool(ops.max),
  GlobalLpPool: operator({
    attributes: { p: 2 },
    lower: (g, [x], { p }) =>
      g.float(Fn.pow, keeping(g, ops.sum, powered(g, x, p), spatialAxes(x)), 1 / p),
  }),
  // ONNX's tests and onnxruntime disagree on what the indices mean beside an output shape.
  MaxUnpool: operator({
    inputs: 2,
    attributes: { kernel_shape: required(numbers), pads: numbers, strides: numbers },
    lacks: { inputs: [2] },
    lower(g, [x, indices], attributes) {
      const axes = windowAxes(x.shape.slice(2), attributes.kernel_shape, {
        ...attributes,
        auto_pad: 'NOTSET',
        dilations: undefined,
      });
      const spatial = axes.map(
        ({ length, span, stride, before, after }) => (length - 1) * stride + span - before - after,
      );
      const shape = [...x.shape.slice(0, 2), ...spatial];
      const [zeros, places, values] = [ops.fill(g, shape, x.dtype, 0), indices, x].map((y) =>
        ops.reshaped(y, [ops.sizeOf(y.shape)]),
      );
      return ops.reshaped(scatterElements(g, zeros, places, values, 0), shape);
    },
  }),
};
