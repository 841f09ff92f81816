// Ops whose output has a size that only the values can tell.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Stepping } from '../run/stepping.js';
import type { Work } from '../run/values.js';
import { gather } from './indexing.js';
import { sliceAxis } from './layout.js';
import { number, type Operators, operator, typed } from './operator.js';
import { flat } from './shapes.js';

/** The row-major places of the elements that are not zero. */
function* placesOf(g: Stepping, x: Operand): Work<Operand> {
  const isSet = ops.cast(g, flat(x), 'bool');
  const [size] = isSet.shape;
  const [count] = yield* g.fetch(ops.sum(g, isSet, 0));
  const slots = g.where(isSet, ops.scan(g, isSet, 0, { exclusive: true }), -1);
  const places = ops.reshaped(ops.sequence(g, size, 'int32'), [size, 1]);
  return flat(ops.scatterRows(g, g.operand(0, 'int32'), slots, places, count));
}

/** [centre x, centre y, width, height] as two corners. */
function corners(g: Stepping, boxes: Operand): Operand {
  const [centres, sizes] = ops.split(g, boxes, -1, 2);
  return ops.concat(
    g,
    [-0.5, 0.5].map((half) => g.float(Fn.multiplyAdd, sizes, half, centres)),
    -1,
  );
}

/** The order that sorts the rows of a matrix. It sorts stably by each column, from the last one on. */
function sortingOrder(g: Stepping, rows: Operand): Operand {
  const [count] = rows.shape;
  return ops.unstack(g, rows, 1).reduceRight(
    (order, column) => {
      const keys = ops.take(g, column, order);
      const flipped =
        keys.dtype === 'float32' ? g.float(Fn.negate, keys) : g.subtract(-1, ops.asNumber(g, keys));
      return ops.take(g, order, ops.topK(g, flipped, count)[1]);
    },
    ops.sequence(g, count, 'int32'),
  );
}

export const selectionOperators: Operators = {
  NonZero: operator({
    *step(g, [x]) {
      const places = ops.withRank(yield* placesOf(g, x), 2);
      const shape = x.shape.length > 0 ? x.shape : [1];
      const column = (values: number[]) => g.integers(values, [shape.length, 1]);
      const strides = column(shape.map((_, axis) => ops.sizeOf(shape.slice(axis + 1))));
      const quotients = ops.apply(g, Fn.floorDivideInt, [places, strides], 'int32');
      return typed(ops.apply(g, Fn.modInt, [quotients, column(shape)], 'int32'), 'int64');
    },
  }),
  Compress: operator({
    inputs: 2,
    attributes: { axis: number },
    *step(g, [x, condition], { axis }) {
      return gather(g, axis === undefined ? flat(x) : x, yield* placesOf(g, condition), axis ?? 0);
    },
  }),
  Unique: operator({
    attributes: { axis: number, sorted: 1 },
    *step(g, [input], { axis: along, sorted }) {
      const x = along === undefined ? flat(input) : input;
      const axis = ops.axisIndex(along ?? 0, x.shape.length);
      const found = ops.unique(g, x, axis);
      g.keep(...Object.values(found));
      const [count] = yield* g.fetch(found.count);
      let [firsts, groups] = [sliceAxis(g, found.firsts, 0, 0, count), found.groups];
      if (sorted && count > 1) {
        const others = x.shape.map((_, at) => at).filter((at) => at !== axis);
        const rows = ops.transpose(g, ops.take(g, x, firsts, axis), [axis, ...others]);
        const order = sortingOrder(g, ops.reshaped(rows, [count, ops.sizeOf(rows.shape) / count]));
        const ranks = ops.reshaped(ops.sequence(g, count, 'int32'), [count, 1]);
        firsts = ops.take(g, firsts, order);
        groups = ops.take(g, flat(ops.scatterRows(g, ranks, order, ranks, count)), groups);
      }
      const counts = ops.sumSegments(g, ops.fill(g, [x.shape[axis], 1], 'int32', 1), groups, count);
      return [
        ops.take(g, x, firsts, axis),
        ...[firsts, groups, flat(counts)].map((y) => typed(y, 'int64')),
      ];
    },
  }),
  NonMaxSuppression: operator({
    inputs: 2,
    attributes: { center_point_box: 0 },
    settings: [2, 3, 4],
    *step(g, [boxes, scores, most, overlap, least], { center_point_box }) {
      ops.checkRank('the scores', scores, 3);
      const [batch, classes, count] = scores.shape;
      ops.checkShape('the boxes', boxes, [batch, count, 4]);
      const capacity = Math.max(0, Math.min(g.number(most, 0), count));
      if (batch * classes * capacity === 0) return typed(ops.fill(g, [0, 3], 'int32', 0), 'int64');
      const settings = {
        capacity,
        iouThreshold: g.number(overlap, 0),
        scoreThreshold: g.number(least, -Infinity),
        sigma: 0,
      };
      const images = ops.unstack(g, center_point_box ? corners(g, boxes) : boxes, 0);
      const chosen = ops
        .unstack(g, ops.reshaped(scores, [batch * classes, count]), 0)
        .map((row, at) =>
          ops.nonMaxSuppression(g, images[Math.floor(at / classes)], row, settings),
        );
      const [indices, counts] = (['indices', 'count'] as const).map((part) =>
        ops.stack(
          g,
          chosen.map((each) => each[part]),
          0,
        ),
      );
      g.keep(indices, counts);
      const places = yield* placesOf(
        g,
        g.less(ops.sequence(g, capacity, 'int32'), ops.reshaped(counts, [batch * classes, 1])),
      );
      const over = (fn: Fn, x: Operand, divisor: number) =>
        ops.apply(g, fn, [x, g.operand(divisor, 'int32')], 'int32');
      const lists = over(Fn.floorDivideInt, places, capacity);
      const columns = [
        over(Fn.floorDivideInt, lists, classes),
        over(Fn.modInt, lists, classes),
        ops.take(g, flat(indices), places),
      ];
      return typed(ops.stack(g, columns, 1), 'int64');
    },
  }),
};
