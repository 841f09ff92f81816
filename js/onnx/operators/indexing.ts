// Ops that read or write at indices.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering, Term } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import { checked, smallValues } from './integers.js';
import { countAlong, sliceAxis } from './layout.js';
import { type Operators, oneOf, operator, typed } from './operator.js';
import { flat, unsqueeze } from './shapes.js';

/** Counts negative indices from the end, and makes the run fail if one is out of range. */
export function inRange(g: Lowering, indices: Operand, length: Term): Operand {
  ops.checkDtype('the indices', indices, ['int32']);
  const range = typeof length === 'number' ? `[${-length}, ${length - 1}]` : 'its axis';
  const known = typeof length === 'number' && smallValues(g, indices);
  if (known && Array.prototype.every.call(known, (index) => index >= 0 && index < length))
    return indices;
  const places = g.where(g.less(indices, 0), g.add(indices, length), indices);
  const isPast = ops.apply(g, Fn.lessEqualInt, [g.operand(length, 'int32'), places], 'bool');
  g.refuseIf(g.or(g.less(places, 0), isPast), `an index is outside ${range}`);
  return places;
}

export function gather(g: Lowering, x: Operand, indices: Operand, along: number): Operand {
  const axis = ops.axisIndex(along, x.shape.length);
  const places = inRange(g, indices, x.shape[axis]);
  const place = g.knownNumber(places);
  if (place === undefined) return ops.take(g, x, places, axis);
  // The planner can read through a slice.
  const shape = [...x.shape.slice(0, axis), ...indices.shape, ...x.shape.slice(axis + 1)];
  return ops.reshaped(sliceAxis(g, x, axis, place, 1), shape);
}

const stridesOf = (shape: number[]) => shape.map((_, axis) => ops.sizeOf(shape.slice(axis + 1)));

/** Where each element lies in a tensor of `shape`, once `indices` replace its place on one axis. */
function elementOffsets(g: Lowering, shape: number[], indices: Operand, along: number): Operand {
  const axis = ops.axisIndex(along, shape.length);
  const fits = (length: number, at: number) => at === axis || length <= shape[at];
  ops.check(
    indices.shape.length === shape.length && indices.shape.every(fits),
    () => `indices of [${indices.shape}] do not fit [${shape}]`,
  );
  const placesOn = (at: number) =>
    at === axis
      ? inRange(g, indices, shape[at])
      : countAlong(g, indices.shape[at], at, shape.length);
  return stridesOf(shape)
    .map((stride, at) => g.multiply(placesOn(at), stride))
    .reduce((sum, term) => g.add(sum, term));
}

/** The last axis of the indices holds coordinates in the first axes of `shape`. Gives their rows. */
function rowsAt(g: Lowering, shape: number[], indices: Operand) {
  const depth = indices.shape[indices.shape.length - 1];
  ops.check(depth <= shape.length, () => `indices of [${indices.shape}] do not fit [${shape}]`);
  const axes = shape.slice(0, depth);
  const offsets = g.multiply(inRange(g, indices, g.integers(axes)), g.integers(stridesOf(axes)));
  return { rows: ops.sum(g, offsets, -1), height: ops.sizeOf(axes), rest: shape.slice(depth) };
}

export const gatherElements = (g: Lowering, x: Operand, indices: Operand, axis: number) =>
  ops.take(g, flat(x), elementOffsets(g, x.shape, indices, axis));

const reduction = oneOf('none', 'add', 'max', 'min');
type Reduction = ReturnType<typeof reduction.read>;

/** Sees `x` as `height` rows, and combines each row of the updates with the one that `rows` names. */
function scatter(
  g: Lowering,
  x: Operand,
  height: number,
  rows: Operand,
  updates: Operand,
  how: Reduction,
): Operand {
  const [count, width] = [ops.sizeOf(rows.shape), ops.sizeOf(x.shape) / height || 0];
  ops.check(
    ops.sizeOf(updates.shape) === count * width,
    () => `the updates, [${updates.shape}], do not fit the indices`,
  );
  const [places, values] = [flat(rows), ops.reshaped(updates, [count, width])];
  if (count * width === 0) return x;
  if (how === 'none') return ops.reshaped(ops.scatterRows(g, x, places, values, height), x.shape);
  if (how === 'add') {
    return checked(g, [x, values] as Value[], (a, b) =>
      g.add(a, ops.reshaped(ops.sumSegments(g, b, places, height), a.shape)),
    );
  }
  // The last write to a cell wins, so the best update goes last.
  const cells = g.add(
    g.multiply(ops.reshaped(places, [count, 1]), width),
    countAlong(g, width, 1, 2),
  );
  const [sorted, order] = ops
    .topK(g, flat(values), count * width)
    .map((y) => (how === 'max' ? ops.reverse(g, y, 0) : y));
  const best = scatter(g, x, height * width, ops.take(g, flat(cells), order), sorted, 'none');
  return how === 'max'
    ? ops.binary(g, x, best, Fn.maximum, Fn.maximumInt)
    : ops.binary(g, x, best, Fn.minimum, Fn.minimumInt);
}

export const scatterElements = (
  g: Lowering,
  x: Operand,
  indices: Operand,
  updates: Operand,
  axis: number,
  how: Reduction = 'none',
) => scatter(g, x, ops.sizeOf(x.shape), elementOffsets(g, x.shape, indices, axis), updates, how);

const scatterElementsRow = operator({
  inputs: 3,
  attributes: { axis: 0, reduction },
  lower: (g, [x, indices, updates], { axis, reduction }) =>
    scatterElements(g, x, indices, updates, axis, reduction),
});

export const indexingOperators: Operators = {
  Gather: operator({
    inputs: 2,
    attributes: { axis: 0 },
    takesSaturated: true,
    lower: (g, [x, indices], { axis }) => gather(g, x, indices, axis),
  }),
  GatherElements: operator({
    inputs: 2,
    attributes: { axis: 0 },
    lower: (g, [x, indices], { axis }) => gatherElements(g, x, indices, axis),
  }),
  GatherND: operator({
    inputs: 2,
    attributes: { batch_dims: 0 },
    lower(g, [x, indices], { batch_dims }) {
      const batch = x.shape.slice(0, batch_dims);
      const isPaired =
        batch_dims >= 0 && ops.sameShape(batch, indices.shape.slice(0, -1).slice(0, batch_dims));
      ops.check(isPaired, () => `[${x.shape}] and [${indices.shape}] differ in their batch axes`);
      const { rows, height, rest } = rowsAt(g, x.shape.slice(batch_dims), indices);
      return ops.take(
        g,
        ops.reshaped(x, [...batch, height, ...rest]),
        rows,
        batch_dims,
        batch_dims,
      );
    },
  }),
  Scatter: scatterElementsRow,
  ScatterElements: scatterElementsRow,
  ScatterND: operator({
    inputs: 3,
    attributes: { reduction },
    lower(g, [x, indices, updates], { reduction }) {
      const { rows, height } = rowsAt(g, x.shape, indices);
      return scatter(g, x, height, rows, updates, reduction);
    },
  }),
  TensorScatter: operator({
    inputs: 2,
    attributes: { axis: -2, mode: oneOf('linear', 'circular') },
    lower(g, [cache, update, starts], { axis: along, mode }) {
      const rank = cache.shape.length;
      const axis = ops.axisIndex(along, rank);
      const steps = countAlong(g, update.shape[axis], axis, rank);
      const firsts =
        starts &&
        ops.reshaped(
          starts,
          cache.shape.map((length, at) => (at ? 1 : length)),
        );
      const places = g.add(steps, firsts);
      const length = g.operand(cache.shape[axis], 'int32');
      const indices =
        mode === 'linear' ? places : ops.apply(g, Fn.modInt, [places, length], 'int32');
      return scatterElements(g, cache, ops.broadcastTo(g, indices, update.shape), update, axis);
    },
  }),
  OneHot: operator({
    inputs: 3,
    attributes: { axis: -1 },
    settings: [1],
    lower(g, [given, count, levels], { axis: along }) {
      const [depth, rank] = [Math.trunc(g.number(count)), given.shape.length + 1];
      const indices = unsqueeze(ops.cast(g, given, 'int32'), [along]);
      const places = g.where(g.less(indices, 0), g.add(indices, depth), indices);
      const isOn = g.equal(places, countAlong(g, depth, ops.axisIndex(along, rank), rank));
      const [off, on] = ops.unstack(g, flat(levels), 0);
      return typed(g.where(isOn, on, off), levels.type);
    },
  }),
  ReverseSequence: operator({
    inputs: 2,
    attributes: { batch_axis: oneOf(1, 0), time_axis: oneOf(0, 1) },
    lower(g, [x, counts], { batch_axis, time_axis }) {
      const lengths = ops.reshaped(
        counts,
        x.shape.map((length, at) => (at === batch_axis ? length : 1)),
      );
      const times = countAlong(g, x.shape[time_axis], time_axis, x.shape.length);
      const sources = g.where(
        g.less(times, lengths),
        g.subtract(g.subtract(lengths, 1), times),
        times,
      );
      return gatherElements(g, x, ops.broadcastTo(g, sources, x.shape), time_axis);
    },
  }),
};
