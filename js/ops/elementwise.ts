// The steps that every elementwise op is made of.

import { Fn, Op } from '../generated/ops.js';
import { complexPartParams, elementwiseParams, fillParams } from '../generated/params.js';
import { floatBits } from '../runtime/bits.js';
import { check, checkDtype, realTypes } from './checks.js';
import type { Context, DataType, Operand } from './context.js';
import { broadcastShapes, sameShape } from './shapes.js';

const noConstants: readonly number[] = [];

function broadcastShape(args: readonly Operand[]): number[] {
  let { shape } = args[0];
  for (let i = 1; i < args.length; i++) {
    const other = args[i].shape;
    if (other.length > 0 && !sameShape(shape, other)) {
      shape = broadcastShapes(shape, other);
    }
  }
  return shape;
}

/** Runs a function of functions.def over arguments that broadcast. Constants are raw words. */
export function apply(
  context: Context,
  fn: Fn,
  args: Operand[],
  dtype: DataType,
  constants = noConstants,
): Operand {
  const params = elementwiseParams(fn, constants[0] ?? 0, constants[1] ?? 0);
  return context.run(Op.elementwise, args, { shape: broadcastShape(args), dtype }, params);
}

export function joinComplex(context: Context, real: Operand, imag: Operand): Operand {
  return context.run(Op.complexJoin, [real, imag], { shape: real.shape, dtype: 'complex64' });
}

export enum Part {
  real,
  imaginary,
}

/** A real tensor counts as complex, with no imaginary part. */
export function complexPart(context: Context, x: Operand, part: Part): Operand {
  const output = { shape: x.shape, dtype: 'float32' } as const;
  if (x.dtype === 'complex64') {
    return context.run(Op.complexPart, [x], output, complexPartParams(part === Part.imaginary));
  }
  return part === Part.real
    ? cast(context, x, 'float32')
    : context.run(Op.fill, [], output, fillParams(0));
}

/** Returns x itself if it already has the dtype. */
export function cast(context: Context, x: Operand, dtype: DataType): Operand {
  if (x.dtype === dtype) return x;
  if (x.dtype === 'complex64') return cast(context, complexPart(context, x, Part.real), dtype);
  checkDtype('the input', x, realTypes);
  const isFloat = x.dtype === 'float32';
  switch (dtype) {
    case 'float32':
      return apply(context, Fn.toFloat, [x], dtype);
    case 'int32':
      return apply(context, isFloat ? Fn.toInt : Fn.copy, [x], dtype);
    case 'bool':
      return apply(context, isFloat ? Fn.isNonzero : Fn.isNonzeroInt, [x], dtype);
    case 'complex64':
      return joinComplex(
        context,
        complexPart(context, x, Part.real),
        complexPart(context, x, Part.imaginary),
      );
    default:
      throw new Error(`${x.dtype} cannot be cast to ${dtype}`);
  }
}

/** Unlike `cast`, refuses to drop an imaginary part. */
export function castReal(context: Context, x: Operand, dtype: DataType): Operand {
  if (x.dtype === 'complex64') throw new Error('complex64 tensors are not supported');
  return cast(context, x, dtype);
}

export const asFloat = (context: Context, x: Operand) => castReal(context, x, 'float32');

/** Widens bool to int32, and leaves the other real dtypes as they are. */
export const asNumber = (context: Context, x: Operand) =>
  castReal(context, x, x.dtype === 'float32' ? 'float32' : 'int32');

/** Whether the int32 form of a function takes this tensor. */
export const isWhole = ({ dtype }: Operand) => dtype === 'int32' || dtype === 'bool';

/** Truncates a result, unless the dtype is float32. */
export function narrow(context: Context, result: Operand, dtype: DataType): Operand {
  return cast(context, dtype === 'bool' ? cast(context, result, 'int32') : result, dtype);
}

/** Runs a float function of one argument, and gives the result the argument's dtype. */
export function applyAsFloat(
  context: Context,
  fn: Fn,
  x: Operand,
  constants?: readonly number[],
): Operand {
  return narrow(context, apply(context, fn, [asFloat(context, x)], 'float32', constants), x.dtype);
}

/** Without an int32 form, whole numbers go through the float one and are truncated. */
export function unary(context: Context, x: Operand, float: Fn, int?: Fn): Operand {
  return int !== undefined && isWhole(x)
    ? cast(context, apply(context, int, [x], 'int32'), x.dtype)
    : applyAsFloat(context, float, x);
}

/** The result has the dtype of `a`. */
export function binary(context: Context, a: Operand, b: Operand, float: Fn, int?: Fn): Operand {
  const result =
    int !== undefined && isWhole(a) && isWhole(b)
      ? apply(context, int, [a, b], 'int32')
      : apply(context, float, [asFloat(context, a), asFloat(context, b)], 'float32');
  return narrow(context, result, a.dtype);
}

export function compare(context: Context, a: Operand, b: Operand, float: Fn, int: Fn): Operand {
  if (isWhole(a) && isWhole(b)) return apply(context, int, [a, b], 'bool');
  return apply(context, float, [asFloat(context, a), asFloat(context, b)], 'bool');
}

/** The three broadcast, and the two branches are cast to `dtype`. */
export function select(
  context: Context,
  condition: Operand,
  ifTrue: Operand,
  ifFalse: Operand,
  dtype = ifTrue.dtype,
): Operand {
  checkDtype('the condition', condition, ['bool']);
  const branches = [castReal(context, ifTrue, dtype), castReal(context, ifFalse, dtype)];
  return apply(context, Fn.select, [condition, ...branches], dtype);
}

const nearestInt = (bound: number) => Math.max(-(2 ** 31), Math.min(bound, 2 ** 31 - 1)) | 0;

export function clamp(context: Context, x: Operand, low: number, high: number): Operand {
  if (!isWhole(x)) return applyAsFloat(context, Fn.clamp, x, [floatBits(low), floatBits(high)]);
  const clamped = apply(context, Fn.clampInt, [x], 'int32', [nearestInt(low), nearestInt(high)]);
  return cast(context, clamped, x.dtype);
}

export type Activation = 'linear' | 'relu' | 'relu6' | 'elu' | 'sigmoid' | 'leakyrelu' | 'prelu';

const eluScales = [floatBits(1), floatBits(1)];

export function activate(
  context: Context,
  x: Operand,
  activation: Activation = 'linear',
  preluWeights?: Operand,
  leakyreluAlpha = 0.2,
): Operand {
  switch (activation) {
    case 'linear':
      return x;
    case 'relu':
      return clamp(context, x, 0, Infinity);
    case 'relu6':
      return clamp(context, x, 0, 6);
    case 'elu':
      return applyAsFloat(context, Fn.scaledElu, x, eluScales);
    case 'sigmoid':
      return applyAsFloat(context, Fn.sigmoid, x);
    case 'leakyrelu':
      return apply(context, Fn.leakyRelu, [asFloat(context, x)], 'float32', [
        floatBits(leakyreluAlpha),
      ]);
    case 'prelu': {
      check(preluWeights != null, () => 'the prelu activation needs its weights');
      const args = [asFloat(context, x), asFloat(context, preluWeights)];
      return apply(context, Fn.prelu, args, 'float32');
    }
    default:
      throw new Error(`the activation '${activation}' is not supported`);
  }
}
