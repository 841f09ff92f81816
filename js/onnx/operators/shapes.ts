// Ops that read a shape, or that give the same values another one.

import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import type { Lowering } from '../run/lowering.js';
import { ignored, number, numbers, type Operators, operator, required, typed } from './operator.js';

function reshape(x: Operand, wanted: number[], keepsZeros = false): Operand {
  const size = ops.sizeOf(x.shape);
  const shape = wanted.map((length, axis) =>
    length === 0 && !keepsZeros ? x.shape[axis] : length,
  );
  const open = shape.indexOf(-1);
  if (open >= 0) shape[open] = size / Math.abs(ops.sizeOf(shape));
  const isValid = shape.every((length) => Number.isInteger(length) && length >= 0);
  ops.check(isValid && checkedSize(shape) === size, () => `[${x.shape}] cannot become [${wanted}]`);
  return ops.reshaped(x, shape);
}

function squeeze(x: Operand, axes?: number[]): Operand {
  const flags = axes?.length ? ops.axisFlags(axes, x.shape.length) : x.shape.map((n) => n === 1);
  const isValid = x.shape.every((length, axis) => length === 1 || !flags[axis]);
  ops.check(isValid, () => `the axes [${axes}] of [${x.shape}] must have length one`);
  return ops.reshaped(
    x,
    x.shape.filter((_, axis) => !flags[axis]),
  );
}

export function unsqueeze(x: Operand, axes: number[]): Operand {
  const flags = ops.axisFlags(axes, x.shape.length + axes.length);
  ops.check(flags.filter(Boolean).length === axes.length, () => `[${axes}] names an axis twice`);
  let next = 0;
  return ops.reshaped(
    x,
    flags.map((isNew) => (isNew ? 1 : x.shape[next++])),
  );
}

/** As a matrix whose rows end before `axis`, which may be the rank. */
export const flat = (x: Operand) => ops.reshaped(x, [ops.sizeOf(x.shape)]);

export function flatten(x: Operand, axis: number): Operand {
  const { shape } = x;
  const first = axis === shape.length ? axis : ops.axisIndex(axis, shape.length);
  return ops.reshaped(x, [shape.slice(0, first), shape.slice(first)].map(ops.sizeOf));
}

function dropout(g: Lowering, x: Operand) {
  return [x, g.hasOutput(1) ? ops.fill(g, x.shape, 'bool', 1) : undefined];
}

const view = { takesSaturated: true };
const viewBySetting = { takesSaturated: true, settings: [1] };

export const shapeOperators: Operators = {
  Shape: operator({
    attributes: { start: 0, end: number },
    readsOnlyShape: true,
    lower: (g, [x], { start, end }) => typed(g.integers(x.shape.slice(start, end)), 'int64'),
  }),
  Size: operator({
    readsOnlyShape: true,
    lower: (g, [x]) => typed(g.integers([ops.sizeOf(x.shape)], []), 'int64'),
  }),
  Identity: operator({ ...view, lower: (_, [x]) => x }),
  Reshape: operator({
    ...viewBySetting,
    inputs: 2,
    attributes: { allowzero: 0 },
    lower: (g, [x, shape], { allowzero }) => reshape(x, g.list(shape), allowzero !== 0),
  }),
  Flatten: operator({
    ...view,
    attributes: { axis: 1 },
    lower: (_, [x], { axis }) => flatten(x, axis),
  }),
  Squeeze: operator({
    ...view,
    attributes: { axes: numbers },
    lower: (_, [x], { axes }) => squeeze(x, axes),
  }),
  'Squeeze@13': operator({ ...viewBySetting, lower: (g, [x, axes]) => squeeze(x, g.list(axes)) }),
  Unsqueeze: operator({
    ...view,
    attributes: { axes: required(numbers) },
    lower: (_, [x], { axes }) => unsqueeze(x, axes),
  }),
  'Unsqueeze@13': operator({
    ...viewBySetting,
    inputs: 2,
    lower: (g, [x, axes]) => unsqueeze(x, g.list(axes)),
  }),
  Dropout: operator({
    attributes: { ratio: ignored },
    lower: (g, [x]) => dropout(g, x).map((y) => y && ops.cast(g, y, x.dtype)),
  }),
  'Dropout@10': operator({
    attributes: { ratio: ignored, seed: ignored },
    settings: [1, 2],
    lower(g, [x, ratio, isTraining]) {
      const drops = g.number(isTraining, 0) !== 0 && g.number(ratio, 0.5) !== 0;
      ops.check(!drops, () => 'training mode is not supported');
      return dropout(g, x);
    },
  }),
};
