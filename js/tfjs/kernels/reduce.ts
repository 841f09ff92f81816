import {
  All,
  Any,
  ArgMax,
  type ArgMaxAttrs,
  ArgMin,
  Cumprod,
  Cumsum,
  type CumsumAttrs,
  type KernelConfig,
  Max,
  type MaxAttrs,
  Mean,
  Min,
  Prod,
  Softmax,
  type SoftmaxAttrs,
  type SoftmaxInputs,
  Sum,
  type SumAttrs,
  type UnaryInputs,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { argReduceParams, Reduction, reduceParams, scanParams } from '../../generated/params.js';
import { axisFlags, axisIndex } from './axes.js';
import { asFloat, asNumber, cast, castReal } from './elementwise.js';
import { type Context, check, kernel, reshaped, type TensorInfo } from './kernel.js';

type Axes = number | number[] | undefined;
type Reducer = (context: Context, x: TensorInfo, axes: Axes) => TensorInfo;

/** The result is float32 for float32, and int32 otherwise. The reduced axes are dropped. */
function reduce(context: Context, reduction: Reduction, input: TensorInfo, axes: Axes): TensorInfo {
  const x = asNumber(context, input);
  const reduced = axisFlags(axes, x.shape.length);
  const shape = x.shape.filter((_, axis) => !reduced[axis]);
  const mask = x.shape.reduce(
    (bits, length, axis) => (reduced[axis] && length !== 1 ? bits | (1 << axis) : bits),
    0,
  );
  if (mask === 0) return reshaped(x, shape);
  return context.run(Op.reduce, [x], { shape, dtype: x.dtype }, reduceParams(reduction, mask));
}

export const sum: Reducer = (context, x, axes) => reduce(context, Reduction.sum, x, axes);

const mean: Reducer = (context, x, axes) =>
  reduce(context, Reduction.mean, asFloat(context, x), axes);

const product: Reducer = (context, x, axes) => reduce(context, Reduction.product, x, axes);

const any: Reducer = (context, x, axes) =>
  cast(context, sum(context, castReal(context, x, 'bool'), axes), 'bool');

const all: Reducer = (context, x, axes) =>
  cast(context, reduce(context, Reduction.min, castReal(context, x, 'bool'), axes), 'bool');

const max: Reducer = (context, x, axes) =>
  x.dtype === 'bool' ? any(context, x, axes) : reduce(context, Reduction.max, x, axes);

const min: Reducer = (context, x, axes) =>
  x.dtype === 'bool' ? all(context, x, axes) : reduce(context, Reduction.min, x, axes);

function reduction(name: string, reducer: Reducer): KernelConfig {
  return kernel<UnaryInputs, SumAttrs & MaxAttrs>(name, (context, { x }, attrs) => {
    const axes = attrs.reductionIndices ?? attrs.axis;
    const result = reducer(context, x, axes);
    if (!attrs.keepDims) return result;
    const reduced = axisFlags(axes, x.shape.length);
    return reshaped(
      result,
      x.shape.map((length, axis) => (reduced[axis] ? 1 : length)),
    );
  });
}

function argReduction(name: string, wantsLeast: boolean): KernelConfig {
  return kernel<UnaryInputs, ArgMaxAttrs>(name, (context, { x }, attrs) => {
    const axes = [attrs.axis ?? 0].flat();
    check(axes.length === 1, () => `there must be one axis, but there are [${axes}]`);
    const axis = axisIndex(axes[0], x.shape.length);
    const shape = x.shape.filter((_, index) => index !== axis);
    const params = argReduceParams(axis, wantsLeast);
    return context.run(Op.argReduce, [asNumber(context, x)], { shape, dtype: 'int32' }, params);
  });
}

function scan(name: string, multiplies: boolean): KernelConfig {
  return kernel<UnaryInputs, CumsumAttrs>(name, (context, inputs, attrs) => {
    const x = asNumber(context, inputs.x);
    const axis = axisIndex(attrs.axis ?? 0, x.shape.length);
    return context.run(
      Op.scan,
      [x],
      x,
      scanParams(axis, multiplies, attrs.exclusive, attrs.reverse),
    );
  });
}

export const reduceConfigs: KernelConfig[] = [
  reduction(Sum, sum),
  reduction(Mean, mean),
  reduction(Prod, product),
  reduction(Max, max),
  reduction(Min, min),
  reduction(All, all),
  reduction(Any, any),
  argReduction(ArgMax, false),
  argReduction(ArgMin, true),
  scan(Cumsum, false),
  scan(Cumprod, true),

  kernel<SoftmaxInputs, SoftmaxAttrs>(Softmax, (context, { logits }, { dim = -1 }) => {
    const rank = logits.shape.length;
    check(axisIndex(dim, rank) === rank - 1, () => `dim must be the last axis, but is ${dim}`);
    const x = asFloat(context, logits);
    return context.run(Op.softmax, [x], x);
  }),
];
