// Elementwise arithmetic, comparisons and casts.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import { dtypeOf, type ElementType } from '../types.js';
import {
  bitwiseAnd,
  checked,
  checkedPair,
  negatable,
  refuseWide,
  truncated,
  wrapped,
} from './integers.js';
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

const unary = (float: Fn) => operator({ lower: (g, [x]) => ops.unary(g, x, float) });

const negating = (float: Fn, int: Fn) =>
  operator({ lower: (g, [x]) => wrapped(g, ops.unary(g, negatable(g, x), float, int), x.type) });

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

function checkDivisor(g: Lowering, b: Operand): void {
  if (b.dtype !== 'float32' && !g.knownNumber(b))
    g.refuseIf(g.equal(b, 0), 'an integer is divided by zero');
}

/** With `fmod` it has the sign of the dividend, and otherwise that of the divisor. */
function remainder(g: Lowering, a: Operand, b: Operand, fmod: number): Operand {
  checkDivisor(g, b);
  if (!fmod) return ops.binary(g, a, b, Fn.mod, Fn.modInt);
  if (a.dtype !== 'float32') return g.subtract(a, g.multiply(truncated(g, a, b), b));
  const magnitude = g.float(Fn.mod, g.float(Fn.abs, a), g.float(Fn.abs, b));
  return g.where(g.less(a, 0), g.float(Fn.negate, magnitude), magnitude);
}

function divide(g: Lowering, a: Value, b: Value): Operand {
  if (a.dtype === 'float32') return g.float(Fn.divide, a, b);
  const dividesByPositive = (g.knownNumber(b) ?? 0) > 0;
  if (dividesByPositive && (g.knownNumber(a) ?? -1) >= 0) {
    return ops.apply(g, Fn.floorDivideInt, [a, b], 'int32');
  }
  checkDivisor(g, b);
  return wrapped(g, truncated(g, dividesByPositive ? a : negatable(g, a), b), a.type);
}

/** A whole exponent gives all the digits, also where it comes as a float. */
function integerPower(g: Lowering, x: Value, exponent: Value): Operand {
  if (exponent.dtype !== 'float32') {
    return checked(g, [x, exponent], (a, b) => ops.binary(g, a, b, Fn.pow, Fn.powInt));
  }
  const [rough, whole] = [g.float(Fn.pow, x, exponent), ops.cast(g, exponent, 'int32')];
  if (x.type === 'int64') refuseWide(g, rough);
  const isNatural = g.equal(g.float(Fn.abs, whole), exponent);
  const exact = ops.apply(g, Fn.powInt, [x, whole], 'int32');
  return wrapped(g, g.where(isNatural, exact, ops.cast(g, rough, 'int32')), x.type);
}

function power(g: Lowering, x: Value, exponent: Value): Operand {
  if (x.dtype !== 'float32') return integerPower(g, x, exponent);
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
  Abs: negating(Fn.abs, Fn.absInt),
  Neg: negating(Fn.negate, Fn.negateInt),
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
    lower: (g, [a, b], { fmod }) => remainder(g, a, b, fmod),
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
