import type { BinaryInputs, CastAttrs, KernelConfig, UnaryInputs } from '@tensorflow/tfjs-core';
import { Fn } from '../../generated/ops.js';
import * as ops from '../../ops/index.js';
import {
  apply,
  asFloat,
  type ComplexOperation,
  cast,
  castReal,
  multiplyComplex,
  partByPart,
} from '../../ops/index.js';
import { kernel, type TensorInfo } from './kernel.js';

const unary = (name: string, float: Fn, int?: Fn) =>
  kernel<UnaryInputs>(name, (context, { x }) => ops.unary(context, x, float, int));

const binary = (name: string, float: Fn, int?: Fn, complex?: ComplexOperation) =>
  kernel<BinaryInputs>(name, (context, { a, b }) =>
    complex && (a.dtype === 'complex64' || b.dtype === 'complex64')
      ? complex(context, a, b)
      : ops.binary(context, a, b, float, int),
  );

export const mathConfigs: KernelConfig[] = [
  kernel<UnaryInputs, CastAttrs>('Cast', (context, { x }, { dtype }) => cast(context, x, dtype)),

  unary('Abs', Fn.abs, Fn.absInt),
  unary('Neg', Fn.negate, Fn.negateInt),
  unary('Square', Fn.square, Fn.squareInt),
  unary('Floor', Fn.floor, Fn.copy),
  unary('Ceil', Fn.ceil, Fn.copy),
  unary('Round', Fn.round, Fn.copy),
  unary('Sign', Fn.sign),
  unary('Reciprocal', Fn.reciprocal),
  unary('Sqrt', Fn.sqrt),
  unary('Rsqrt', Fn.rsqrt),
  kernel<UnaryInputs>('Exp', (context, { x }) =>
    apply(context, Fn.exp, [asFloat(context, x)], 'float32'),
  ),
  unary('Expm1', Fn.expm1),
  unary('Log', Fn.log),
  unary('Log1p', Fn.log1p),
  unary('Softplus', Fn.softplus),
  unary('Erf', Fn.erf),
  unary('Sin', Fn.sin),
  unary('Cos', Fn.cos),
  unary('Tan', Fn.tan),
  unary('Asin', Fn.asin),
  unary('Acos', Fn.acos),
  unary('Atan', Fn.atan),
  unary('Sinh', Fn.sinh),
  unary('Cosh', Fn.cosh),
  unary('Tanh', Fn.tanh),
  unary('Asinh', Fn.asinh),
  unary('Acosh', Fn.acosh),
  unary('Atanh', Fn.atanh),

  binary('Add', Fn.add, Fn.addInt, partByPart(Fn.add)),
  binary('Sub', Fn.subtract, Fn.subtractInt, partByPart(Fn.subtract)),
  binary('Multiply', Fn.multiply, Fn.multiplyInt, multiplyComplex),
  binary('RealDiv', Fn.divide),
  binary('FloorDiv', Fn.floorDivide, Fn.floorDivideInt),
  binary('Mod', Fn.mod, Fn.modInt),
  binary('Pow', Fn.pow, Fn.powInt),
  binary('Minimum', Fn.minimum, Fn.minimumInt),
  binary('Maximum', Fn.maximum, Fn.maximumInt),
  binary('SquaredDifference', Fn.squaredDifference, Fn.squaredDifferenceInt),
  binary('Atan2', Fn.atan2),
  kernel<BinaryInputs>('BitwiseAnd', (context, { a, b }) => {
    const args = [a, b].map((x) => castReal(context, x, 'int32'));
    return cast(context, apply(context, Fn.bitwiseAnd, args, 'int32'), a.dtype);
  }),
  kernel<TensorInfo[]>('AddN', (context, terms) =>
    terms.reduce((sum, term) => ops.binary(context, sum, term, Fn.add, Fn.addInt)),
  ),
];
