// Every integer is an int32 in the kernels. These keep the narrower and the wider ones right.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import { type Lowering, tooWide } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import { type ElementType, int32 } from '../types.js';
import type { Inputs } from './operator.js';

/** A float32 this near to 2^31 may have been rounded down from beyond it. */
const widestFloat = 2 ** 31 - 1024;
/** No sum or product of two such integers leaves 32 bits. */
const mostHarmless = 46340;
const mostShapeSize = 8;

export const bitwiseAnd = (g: Lowering, a: Operand, b: Operand | number) =>
  ops.apply(g, Fn.bitwiseAnd, [a, g.operand(b, 'int32')], 'int32');

/** Wraps around as the type's own arithmetic does. */
export function wrapped(g: Lowering, x: Operand, type: ElementType): Operand {
  if (type === 'uint8') return bitwiseAnd(g, x, 255);
  return type === 'int8' ? g.subtract(bitwiseAnd(g, g.add(x, 128), 255), 128) : x;
}

export function refuseWide(g: Lowering, floats: Operand): void {
  g.refuseIf(g.less(widestFloat, g.float(Fn.abs, floats)), tooWide);
}

/** The least int32 is the one whose negative does not fit. */
export function negatable(g: Lowering, x: Value): Value {
  if (x.type === 'int64') g.refuseIf(g.equal(x, int32.least), tooWide);
  return x;
}

/** `base + a / b`, rounded toward zero. */
export function truncated(g: Lowering, a: Operand, b: Operand, base?: Operand): Operand {
  const quotient = ops.apply(g, Fn.floorDivideInt, [a, b], 'int32');
  const floored = g.add(quotient, base);
  const isInexact = ops.cast(g, g.subtract(a, g.multiply(quotient, b)), 'bool');
  return g.add(floored, g.and(g.less(floored, 0), isInexact));
}

/** The values of a constant that is as small as a shape, or that is at hand anyway. */
export function smallValues(g: Lowering, x: Operand): ArrayLike<number> | undefined {
  return g.isConstant(x) && ops.sizeOf(x.shape) <= mostShapeSize ? g.read(x) : g.hostOf(x);
}

/** Arithmetic that may overflow. For int64 it is done in float32 as well, to see whether it does. */
export function checked(g: Lowering, inputs: Inputs, compute: (...args: Operand[]) => Operand) {
  const { type } = inputs[0];
  if (type === 'int64') refuseWide(g, compute(...inputs.map((x) => ops.asFloat(g, x))));
  return wrapped(g, compute(...inputs), type);
}

/** As `checked`, for a sum, a difference or a product of two, which shapes need no check for. */
export function checkedPair(
  g: Lowering,
  inputs: Inputs,
  compute: (a: Operand, b: Operand) => Operand,
) {
  const isHarmless = (x: Operand) => {
    const values = smallValues(g, x);
    return values && Array.prototype.every.call(values, (n) => Math.abs(n) <= mostHarmless);
  };
  const isSafe = inputs[0].type === 'int64' && inputs.every(isHarmless);
  return isSafe ? compute(inputs[0], inputs[1]) : checked(g, inputs, compute);
}
