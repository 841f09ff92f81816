// The steps that every elementwise kernel is made of.
import { backend_util, type DataType, util } from '@tensorflow/tfjs-core';
import { Fn, Op } from '../../generated/ops.js';
import { complexPartParams, elementwiseParams, fillParams } from '../../generated/params.js';
import { floatBits } from '../../runtime/bits.js';
import { type Context, check, checkDtype, realTypes, type TensorInfo } from './kernel.js';

const noConstants: readonly number[] = [];

function broadcastShape(args: readonly TensorInfo[]): number[] {
  let { shape } = args[0];
  for (let i = 1; i < args.length; i++) {
    const other = args[i].shape;
    if (other.length > 0 && !util.arraysEqual(shape, other)) {
      shape = backend_util.assertAndGetBroadcastShape(shape, other);
    }
  }
  return shape;
}

/** Runs a function of functions.def over arguments that broadcast. Constants are raw words. */
export function apply(
  context: Context,
  fn: Fn,
  args: TensorInfo[],
  dtype: DataType,
  constants = noConstants,
): TensorInfo {
  const params = elementwiseParams(fn, constants[0] ?? 0, constants[1] ?? 0);
  return context.run(Op.elementwise, args, { shape: broadcastShape(args), dtype }, params);
}

export function joinComplex(context: Context, real: TensorInfo, imag: TensorInfo): TensorInfo {
  return context.run(Op.complexJoin, [real, imag], { shape: real.shape, dtype: 'complex64' });
}

export enum Part {
  real,
  imaginary,
}

/** A real tensor counts as complex, with no imaginary part. */
export function complexPart(context: Context, x: TensorInfo, part: Part): TensorInfo {
  const output = { shape: x.shape, dtype: 'float32' } as const;
  if (x.dtype === 'complex64') {
    return context.run(Op.complexPart, [x], output, complexPartParams(part === Part.imaginary));
  }
  return part === Part.real
    ? cast(context, x, 'float32')
    : context.run(Op.fill, [], output, fillParams(0));
}

/** Returns x itself if it already has the dtype. */
export function cast(context: Context, x: TensorInfo, dtype: DataType): TensorInfo {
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
export function castReal(context: Context, x: TensorInfo, dtype: DataType): TensorInfo {
  if (x.dtype === 'complex64') throw new Error('complex64 tensors are not supported');
  return cast(context, x, dtype);
}

export const asFloat = (context: Context, x: TensorInfo) => castReal(context, x, 'float32');

/** Widens bool to int32, and leaves the other real dtypes as they are. */
export const asNumber = (context: Context, x: TensorInfo) =>
  castReal(context, x, x.dtype === 'float32' ? 'float32' : 'int32');

/** Whether the int32 form of a function takes this tensor. */
export const isWhole = ({ dtype }: TensorInfo) => dtype === 'int32' || dtype === 'bool';

/** Stores a result as cpu would: truncated, unless the dtype is float32. */
export function narrow(context: Context, result: TensorInfo, dtype: DataType): TensorInfo {
  return cast(context, dtype === 'bool' ? cast(context, result, 'int32') : result, dtype);
}

/** Runs a float function of one argument, and gives the result the argument's dtype. */
export function applyAsFloat(
  context: Context,
  fn: Fn,
  x: TensorInfo,
  constants?: readonly number[],
): TensorInfo {
  return narrow(context, apply(context, fn, [asFloat(context, x)], 'float32', constants), x.dtype);
}

const nearestInt = (bound: number) => util.clamp(-(2 ** 31), bound, 2 ** 31 - 1) | 0;

export function clamp(context: Context, x: TensorInfo, low: number, high: number): TensorInfo {
  if (!isWhole(x)) return applyAsFloat(context, Fn.clamp, x, [floatBits(low), floatBits(high)]);
  const clamped = apply(context, Fn.clampInt, [x], 'int32', [nearestInt(low), nearestInt(high)]);
  return cast(context, clamped, x.dtype);
}

const eluScales = [floatBits(1), floatBits(1)];

export function activate(
  context: Context,
  x: TensorInfo,
  activation: backend_util.Activation = 'linear',
  preluWeights?: TensorInfo,
  leakyreluAlpha = 0.2,
): TensorInfo {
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
