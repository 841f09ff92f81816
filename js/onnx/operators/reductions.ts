import { Fn } from '../../generated/ops.js';
import type { Axes, Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import { checked, refuseWide, truncated } from './integers.js';
import { alongLast, countAlong } from './layout.js';
import { number, numbers, type Operators, operator, required, typed } from './operator.js';
import { flatten } from './shapes.js';

type Reducer = (g: Lowering, x: Value, axes: Axes) => Operand;

/** A reduction that keeps its axes, so that the result broadcasts to `x`. */
export const keeping = (g: Lowering, reduce: ops.Reducer, x: Operand, axes: Axes) =>
  ops.reshaped(reduce(g, x, axes), ops.keptShape(x.shape, axes));

/** Sums what a function makes of each element. */
const sumOf =
  (term: (g: Lowering, x: Operand) => Operand): Reducer =>
  (g, input, axes) =>
    checked(g, [input], (x) => ops.sum(g, term(g, x), axes));

/** What is subtracted before `exp`, so that it cannot overflow. */
function finiteMax(g: Lowering, x: Operand, axes: Axes): Operand {
  const greatest = keeping(g, ops.max, x, axes);
  return g.where(ops.apply(g, Fn.isFinite, [greatest], 'bool'), greatest, 0);
}

function logSumExp(g: Lowering, x: Operand, axes: Axes): Operand {
  const shift = finiteMax(g, x, axes);
  const total = keeping(g, ops.sum, g.float(Fn.exp, g.subtract(x, shift)), axes);
  return g.add(g.float(Fn.log, total), shift);
}

export function logSoftmax(g: Lowering, x: Operand, axis: number): Operand {
  const shifted = g.subtract(x, keeping(g, ops.max, x, axis));
  return g.subtract(shifted, g.float(Fn.log, keeping(g, ops.sum, g.float(Fn.exp, shifted), axis)));
}

/** For integers, float32 gives a guess, from which the differences add up without overflow. */
function mean(g: Lowering, x: Operand, axes: Axes): Operand {
  if (x.dtype === 'float32') return ops.mean(g, x, axes);
  const guess = ops.cast(g, keeping(g, ops.mean, ops.asFloat(g, x), axes), 'int32');
  const count = g.operand(ops.sizeOf(x.shape) / ops.sizeOf(guess.shape) || 1, 'int32');
  return truncated(g, keeping(g, ops.sum, g.subtract(x, guess), axes), count, guess);
}

const reducers: Record<string, Reducer> = {
  Sum: sumOf((_, x) => x),
  L1: sumOf((g, x) => ops.unary(g, x, Fn.abs, Fn.absInt)),
  SumSquare: sumOf((g, x) => ops.unary(g, x, Fn.square, Fn.squareInt)),
  Prod: (g, input, axes) => checked(g, [input], (x) => ops.product(g, x, axes)),
  Mean: mean,
  Max: ops.max,
  Min: ops.min,
  L2: (g, x, axes) => g.float(Fn.sqrt, ops.sum(g, g.float(Fn.square, x), axes)),
  LogSum: (g, x, axes) => g.float(Fn.log, ops.sum(g, x, axes)),
  LogSumExp: (g, x, axes) => logSumExp(g, ops.asFloat(g, x), axes),
};

/** The axes were an attribute at first, and are an input in later versions. */
const reduction = (reduce: Reducer) =>
  operator({
    attributes: { axes: numbers, keepdims: 1, noop_with_empty_axes: 0 },
    settings: [1],
    lower(g, [x, listed], { axes: stated, keepdims, noop_with_empty_axes }) {
      const named = g.list(listed) ?? stated ?? [];
      const axes = named.length > 0 || noop_with_empty_axes ? named : undefined;
      const flags = ops.axisFlags(axes, x.shape.length);
      const shape = keepdims ? ops.keptShape(x.shape, axes) : x.shape.filter((_, at) => !flags[at]);
      const result = reduce(g, x, axes);
      if (x.type === 'int64' && result.dtype === 'float32') refuseWide(g, result);
      return ops.reshaped(ops.cast(g, result, x.dtype), shape);
    },
  });

const argReduction = (findsLeast: boolean) =>
  operator({
    attributes: { axis: 0, keepdims: 1, select_last_index: 0 },
    lower(g, [x], { axis, keepdims, select_last_index: isLast }) {
      const found = ops.argReduce(g, isLast ? ops.reverse(g, x, axis) : x, axis, findsLeast);
      const index = isLast
        ? g.subtract(x.shape[ops.axisIndex(axis, x.shape.length)] - 1, found)
        : found;
      return typed(keepdims ? ops.reshaped(index, ops.keptShape(x.shape, axis)) : index, 'int64');
    },
  });

const scan = (multiplies: boolean) =>
  operator({
    inputs: 2,
    attributes: { exclusive: 0, reverse: 0 },
    settings: [1],
    lower(g, [input, axis], { exclusive, reverse }) {
      const settings = { multiplies, exclusive: exclusive !== 0, reverse: reverse !== 0 };
      return checked(g, [input], (x) => ops.scan(g, x, g.number(axis), settings));
    },
  });

/** Before opset 13, these ops take all axes from `axis` on as one. */
function softmaxRows(
  name: string,
  compute: (g: Lowering, x: Operand, axis: number) => Operand,
): Operators {
  return {
    [name]: operator({
      attributes: { axis: 1 },
      lower(g, [x], { axis }) {
        const isLast = axis === -1 || axis === x.shape.length - 1;
        return isLast ? compute(g, x, -1) : ops.reshaped(compute(g, flatten(x, axis), -1), x.shape);
      },
    }),
    [`${name}@13`]: operator({
      attributes: { axis: -1 },
      lower: (g, [x], { axis }) => compute(g, x, axis),
    }),
  };
}

function hardmax(g: Lowering, x: Operand, along: number): Operand {
  const axis = ops.axisIndex(along, x.shape.length);
  const index = ops.reshaped(ops.argReduce(g, x, axis, false), ops.keptShape(x.shape, axis));
  return ops.asFloat(g, g.equal(index, countAlong(g, x.shape[axis], axis, x.shape.length)));
}

function topK(g: Lowering, x: Operand, k: number, axis: number, largest = 1) {
  // For integers -1 - x reverses the order too, and cannot overflow.
  const flipped = (y: Operand) =>
    largest ? y : y.dtype === 'float32' ? g.float(Fn.negate, y) : g.subtract(-1, y);
  const [values, indices] = alongLast(g, flipped(x), axis, (rows) => ops.topK(g, rows, k));
  return [flipped(values), typed(indices, 'int64')];
}

export const reductionOperators: Operators = {
  ...Object.fromEntries(
    Object.entries(reducers).map(([name, reduce]) => [`Reduce${name}`, reduction(reduce)]),
  ),
  ArgMax: argReduction(false),
  ArgMin: argReduction(true),
  CumSum: scan(false),
  CumProd: scan(true),
  ...softmaxRows(
    'Softmax',
    (g, x, axis) => alongLast(g, x, axis, (rows) => [ops.softmax(g, rows)])[0],
  ),
  ...softmaxRows('LogSoftmax', logSoftmax),
  ...softmaxRows('Hardmax', hardmax),
  TopK: operator({
    attributes: { axis: -1, k: required(number) },
    lower: (g, [x], { axis, k }) => topK(g, x, k, axis),
  }),
  'TopK@10': operator({
    inputs: 2,
    attributes: { axis: -1, largest: 1, sorted: 1 },
    settings: [1],
    lower: (g, [x, k], { axis, largest }) => topK(g, x, g.number(k), axis, largest),
  }),
};
