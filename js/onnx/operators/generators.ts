// Tensors that are made from attributes and shapes.
import { Fn } from '../../generated/ops.js';
import * as ops from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import type { Lowering } from '../run/lowering.js';
import type { Constant } from '../run/values.js';
import { dtypeOf, saturate } from '../types.js';
import { countAlong } from './layout.js';
import {
  elementType,
  ignored,
  mapped,
  number,
  numbers,
  type Operators,
  operator,
  refuse,
  required,
  tensor,
  typed,
} from './operator.js';

function constantOf(type: 'float32' | 'int64', given: number | number[]): Constant {
  const values = [given].flat();
  const shape = Array.isArray(given) ? [values.length] : [];
  if (type === 'float32') return { id: 0, type, shape, host: values };
  const host = values.map(saturate);
  return { id: 0, type, shape, host, isSaturated: host.some((n, at) => n !== values[at]) };
}

/** A copy of its value, as a view would keep the whole file. */
const filler = mapped(tensor, (given) => {
  const values = given?.stored?.decode().values ?? [0];
  if (values.length !== 1) refuse(`[${given?.shape}]`);
  return { type: given?.type ?? 'float32', isSaturated: given?.isSaturated, value: values[0] };
});

/** Drawing is a loop in JavaScript, which cannot pause. */
const mostDraws = 2 ** 26;

/** Values in (0, 1), the same for the same seed. The mixing is that of MurmurHash3's finalizer. */
function uniform(g: Lowering, shape: number[], seed: number) {
  ops.check(checkedSize(shape) <= mostDraws, () => `it draws over ${mostDraws} values`);
  const values = new Float32Array(checkedSize(shape));
  for (let i = 0, state = seed | 0; i < values.length; i++) {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    values[i] = (((bits ^ (bits >>> 16)) >>> 9) + 0.5) / 2 ** 23;
  }
  return g.upload(values, shape, 'float32');
}

/** A node with a seed draws anew in each run, and the same series in each session. */
const runCounts = new WeakMap<object, number>();

function nextSeed(attributes: { seed?: number }): number {
  if (attributes.seed === undefined) return Math.random() * 2 ** 32;
  const count = (runCounts.get(attributes) ?? 0) + 1;
  runCounts.set(attributes, count);
  return Math.imul(count, 0x2c1b3c6d) ^ (attributes.seed * 0x297a2d39);
}

type Draw = (
  g: Lowering,
  uniform: () => ops.Operand,
  attributes: Record<string, number>,
) => ops.Operand;

/** Makes the op that takes a shape, and the one that takes a tensor of that shape. */
function randomRows(name: string, parameters: Record<string, number>, draw: Draw): Operators {
  const attributes = { ...parameters, seed: number, dtype: elementType };
  const run = function* (g: Lowering, shape: number[], given: { seed?: number }) {
    yield 0;
    return draw(g, () => uniform(g, shape, nextSeed(given)), given as Record<string, number>);
  };
  return {
    [name]: operator({
      inputs: 0,
      attributes: { ...attributes, shape: required(numbers) },
      step: (g, _, given) => run(g, given.shape, given),
    }),
    [`${name}Like`]: operator({ attributes, step: (g, [x], given) => run(g, x.shape, given) }),
  };
}

export const generatorOperators: Operators = {
  Constant: operator({
    inputs: 0,
    attributes: {
      value: tensor,
      value_float: number,
      value_floats: numbers,
      value_int: number,
      value_ints: numbers,
    },
    constant({ value, value_float, value_floats, value_int, value_ints }) {
      const [floats, integers] = [value_float ?? value_floats, value_int ?? value_ints];
      if (floats !== undefined) return constantOf('float32', floats);
      if (integers !== undefined) return constantOf('int64', integers);
      if (value === undefined) throw new Error('a Constant has no value');
      return value;
    },
  }),
  ConstantOfShape: operator({
    attributes: { value: filler },
    settings: [0],
    lower: (g, [shape], { value: { type, isSaturated, value } }) => ({
      ...ops.fill(g, g.list(shape), dtypeOf(type), value),
      type,
      isSaturated,
    }),
  }),
  Range: operator({
    inputs: 3,
    attributes: { stash_type: ignored },
    settings: [0, 1, 2],
    lower(g, inputs) {
      const [start, limit, step] = inputs.map((x) => g.number(g.exact(x)));
      ops.check(step !== 0, () => 'the step must not be 0');
      return ops.sequence(
        g,
        Math.max(0, Math.ceil((limit - start) / step)),
        inputs[0].dtype,
        start,
        step,
      );
    },
  }),
  EyeLike: operator({
    attributes: { dtype: elementType, k: 0 },
    readsOnlyShape: true,
    lower(g, [x], { dtype = x.type, k }) {
      ops.checkRank('the input', x, 2);
      const [rows, columns] = x.shape.map((length, axis) => countAlong(g, length, axis, 2));
      return typed(
        ops.cast(g, g.equal(g.subtract(columns, rows), saturate(k)), dtypeOf(dtype)),
        dtype,
      );
    },
  }),
  ...randomRows('RandomUniform', { low: 0, high: 1 }, (g, draw, { low, high }) =>
    g.float(Fn.multiplyAdd, draw(), high - low, low),
  ),
  // The method of Box and Muller.
  ...randomRows('RandomNormal', { mean: 0, scale: 1 }, (g, draw, { mean, scale }) => {
    const radius = g.float(Fn.sqrt, g.multiply(g.float(Fn.log, draw()), -2));
    const normal = g.multiply(radius, g.float(Fn.cos, g.multiply(draw(), 2 * Math.PI)));
    return g.float(Fn.multiplyAdd, normal, scale, mean);
  }),
};
