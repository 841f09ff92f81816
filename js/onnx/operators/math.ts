// Elementwise arithmetic, comparisons and casts.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import { dtypeOf, type ElementType } from '../types.js';
import { bitwiseAnd, checked, checkedPair, refuseWide, wrapped } from './integers.js';
import {
  elementType,
  ignored,
  type Operators,
  oneOf,
  operator,
  required,
  text,
  typed,
} from './operator.js';

const unary = (float: Fn, int?: Fn) =>
  operator({ lower: (g, [x]) => wrapped(g, ops.unary(g, x, float, int), x.type) });

const binary = (lower: (g: Lowering, a: Value, b: Value) => Operand) =>
  operator({ inputs: 2, lower: (g, [a, b]) => lower(g, a, b) });

const arithmetic = (name: 'add' | 'subtract' | 'multiply') =>
  binary((g, ...inputs) => checkedPair(g, inputs, (a, b) => g[name](a, b)));

const extreme = (float: Fn, int: Fn) =>
  operator({
    takesSaturated: true,
    lower: (g, inputs) =>
      inputs.reduce<Operand>((a, b, at) => (at ? ops.binary(g, a, b, float, int) : a), inputs[0]),
  });

/** An int64 that did not fit still compares rightly with any that did. */
const comparison = (float: Fn, int: Fn, isSwapped = false) =>
  operator({
    inputs: 2,
    takesSaturated: true,
    lower(g, [a, b]) {
      if (a.isSaturated) g.exact(b);
      return isSwapped ? ops.compare(g, b, a, float, int) : ops.compare(g, a, b, float, int);
    },
  });

const logical = (fn: Fn) => binary((g, a, b) => ops.apply(g, fn, [a, b], 'bool'));

const sumOf = (g: Lowering, terms: readonly Operand[]) => terms.reduce((a, b) => g.add(a, b));

/** The remainder that has the sign of the dividend. */
function truncatedRemainder(g: Lowering, a: Operand, b: Operand): Operand {
  const [left, right] = [a, b].map((x) => ops.unary(g, x, Fn.abs, Fn.absInt));
  const remainder = ops.binary(g, left, right, Fn.mod, Fn.modInt);
  return g.where(g.less(a, 0), ops.unary(g, remainder, Fn.negate, Fn.negateInt), remainder);
}

function divide(g: Lowering, a: Value, b: Value): Operand {
  if (a.dtype === 'float32') return g.float(Fn.divide, a, b);
  const [dividend, divisor] = [a, b].map((x) => g.knownNumber(x) ?? 0);
  if (dividend >= 0 && divisor > 0 && g.knownNumber(a) !== undefined) {
    return ops.apply(g, Fn.floorDivideInt, [a, b], 'int32');
  }
  if (divisor === 0) g.refuseIf(g.equal(b, 0), 'an integer is divided by zero');
  const floored = ops.apply(g, Fn.floorDivideInt, [a, b], 'int32');
  const isInexact = ops.cast(g, g.subtract(a, g.multiply(floored, b)), 'bool');
  return wrapped(g, g.add(floored, g.and(g.less(floored, 0), isInexact)), a.type);
}

function power(g: Lowering, x: Value, exponent: Value): Operand {
  if (x.dtype !== 'float32') {
    if (exponent.dtype === 'float32')
      return cast(g, typed(g.float(Fn.pow, x, exponent), 'float32') as Value, x.type);
    return checked(g, [x, exponent], (a, b) => ops.binary(g, a, b, Fn.pow, Fn.powInt));
  }
  const known = g.knownNumber(exponent);
  const base = ops.withRank(x, Math.max(x.shape.length, exponent.shape.length));
  if (known === 1) return base;
  return known === 2 ? g.float(Fn.square, base) : g.float(Fn.pow, x, exponent);
}

function cast(g: Lowering, x: Value, type: ElementType) {
  if (x.type === type) return x;
  if (type === 'int64' && x.dtype === 'float32') refuseWide(g, x);
  return typed(wrapped(g, ops.cast(g, g.exact(x), dtypeOf(type)), type), type);
}

const castAttributes = { saturate: ignored, round_mode: ignored };

const bitwise = (combine: (g: Lowering, a: Operand, b: Operand, both: Operand) => Operand) =>
  binary((g, a, b) => combine(g, a, b, bitwiseAnd(g, a, b)));

export const mathOperators: Operators = {
  Abs: unary(Fn.abs, Fn.absInt),
  Neg: unary(Fn.negate, Fn.negateInt),
  Sign: unary(Fn.sign),
  Floor: unary(Fn.floor),
  Ceil: unary(Fn.ceil),
  Round: unary(Fn.round),
  Reciprocal: unary(Fn.reciprocal),
  Sqrt: unary(Fn.sqrt),
  Exp: unary(Fn.exp),
  Log: unary(Fn.log),
  Erf: unary(Fn.erf),
  Sin: unary(Fn.sin),
  Cos: unary(Fn.cos),
  Tan: unary(Fn.tan),
  Asin: unary(Fn.asin),
  Acos: unary(Fn.acos),
  Atan: unary(Fn.atan),
  Sinh: unary(Fn.sinh),
  Cosh: unary(Fn.cosh),
  Asinh: unary(Fn.asinh),
  Acosh: unary(Fn.acosh),
  Atanh: unary(Fn.atanh),

  Add: arithmetic('add'),
  Sub: arithmetic('subtract'),
  Mul: arithmetic('multiply'),
  Div: binary(divide),
  Pow: binary(power),
  Mod: operator({
    inputs: 2,
    attributes: { fmod: oneOf(0, 1) },
    lower: (g, [a, b], { fmod }) =>
      fmod ? truncatedRemainder(g, a, b) : ops.binary(g, a, b, Fn.mod, Fn.modInt),
  }),
  Min: extreme(Fn.minimum, Fn.minimumInt),
  Max: extreme(Fn.maximum, Fn.maximumInt),
  Sum: operator({ lower: sumOf }),
  Mean: operator({ lower: (g, terms) => g.float(Fn.divide, sumOf(g, terms), terms.length) }),

  Equal: comparison(Fn.equal, Fn.equalInt),
  Less: comparison(Fn.less, Fn.lessInt),
  LessOrEqual: comparison(Fn.lessEqual, Fn.lessEqualInt),
  Greater: comparison(Fn.less, Fn.lessInt, true),
  GreaterOrEqual: comparison(Fn.lessEqual, Fn.lessEqualInt, true),
  And: logical(Fn.logicalAnd),
  Or: logical(Fn.logicalOr),
  Xor: logical(Fn.notEqualInt),
  Not: operator({ lower: (g, [x]) => ops.apply(g, Fn.logicalNot, [x], 'bool') }),
  IsNaN: operator({ lower: (g, [x]) => ops.apply(g, Fn.isNan, [x], 'bool') }),
  IsInf: operator({
    attributes: { detect_negative: 1, detect_positive: 1 },
    lower(g, [x], { detect_negative, detect_positive }) {
      const is = (wanted: number, value: number) => g.equal(x, wanted ? value : Number.NaN);
      return g.or(is(detect_negative, -Infinity), is(detect_positive, Infinity));
    },
  }),
  Where: operator({ inputs: 3, takesSaturated: true, lower: (g, [is, a, b]) => g.where(is, a, b) }),

  BitwiseAnd: binary(bitwiseAnd),
  BitwiseOr: bitwise((g, a, b, both) => g.subtract(g.add(a, b), both)),
  BitwiseXor: bitwise((g, a, b, both) => g.subtract(g.add(a, b), g.add(both, both))),
  BitwiseNot: operator({ lower: (g, [x]) => wrapped(g, g.subtract(-1, x), x.type) }),
  // Of the types that it is defined for, only uint8 is supported.
  BitShift: operator({
    inputs: 2,
    attributes: { direction: required(text) },
    lower(g, [x, bits], { direction }) {
      const factor = ops.apply(
        g,
        Fn.powInt,
        [g.operand(2, 'int32'), ops.clamp(g, bits, 0, 8)],
        'int32',
      );
      if (direction === 'LEFT') return wrapped(g, g.multiply(x, factor), x.type);
      return ops.apply(g, Fn.floorDivideInt, [x, factor], 'int32');
    },
  }),

  Cast: operator({
    attributes: { to: required(elementType), ...castAttributes },
    takesSaturated: true,
    lower: (g, [x], { to }) => cast(g, x, to),
  }),
  CastLike: operator({
    inputs: 2,
    attributes: castAttributes,
    takesSaturated: true,
    lower: (g, [x, like]) => cast(g, x, like.type),
  }),
};
