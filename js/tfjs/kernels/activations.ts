import {
  backend_util,
  type ClipByValueAttrs,
  type EluGradInputs,
  type FusedBatchNormAttrs,
  type FusedBatchNormInputs,
  type KernelConfig,
  type LeakyReluAttrs,
  type PreluInputs,
  type StepAttrs,
  type UnaryInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Fn } from '../../generated/ops.js';
import { floatBits } from '../../runtime/bits.js';
import { activate, apply, applyAsFloat, asFloat, cast, clamp } from './elementwise.js';
import { check, kernel, type TensorInfo } from './kernel.js';

const activation = (name: string, kind: backend_util.Activation) =>
  kernel<UnaryInputs>(name, (context, { x }) => activate(context, x, kind));

const seluScales = [backend_util.SELU_SCALE, backend_util.SELU_SCALEALPHA].map(floatBits);

/** The factor is computed on the small statistics. The rest can be an epilogue of what made x. */
const batchNormConfig = kernel<FusedBatchNormInputs, Partial<FusedBatchNormAttrs>>(
  'FusedBatchNorm',
  (context, { x, mean, variance, scale, offset }, { varianceEpsilon }) => {
    const call = (fn: Fn, args: TensorInfo[], constants?: number[]) =>
      apply(
        context,
        fn,
        args.map((arg) => asFloat(context, arg)),
        'float32',
        constants,
      );
    const epsilon = [floatBits(varianceEpsilon ?? 0.001)];
    const factor = scale
      ? call(Fn.divideByDeviation, [scale, variance], epsilon)
      : call(Fn.rsqrt, [call(Fn.shift, [variance], epsilon)]);
    const y = offset
      ? call(Fn.normalize, [x, mean, factor, offset])
      : call(Fn.multiply, [call(Fn.subtract, [x, mean]), factor]);
    check(
      util.sizeFromShape(y.shape) === util.sizeFromShape(x.shape),
      () => `the mean, variance, scale and offset must broadcast to x, which is [${x.shape}]`,
    );
    return { ...cast(context, y, x.dtype), shape: x.shape };
  },
);

export const activationConfigs: KernelConfig[] = [
  activation('Relu', 'relu'),
  activation('Relu6', 'relu6'),
  activation('Elu', 'elu'),
  activation('Sigmoid', 'sigmoid'),
  kernel<UnaryInputs, LeakyReluAttrs>('LeakyRelu', (context, { x }, { alpha }) =>
    activate(context, x, 'leakyrelu', undefined, alpha),
  ),
  kernel<PreluInputs>('Prelu', (context, { x, alpha }) => activate(context, x, 'prelu', alpha)),
  kernel<UnaryInputs>('Selu', (context, { x }) =>
    applyAsFloat(context, Fn.scaledElu, x, seluScales),
  ),
  kernel<UnaryInputs, StepAttrs>('Step', (context, { x }, { alpha }) =>
    applyAsFloat(context, Fn.step, x, [floatBits(alpha)]),
  ),
  kernel<UnaryInputs, ClipByValueAttrs>('ClipByValue', (context, { x }, attrs) =>
    clamp(context, x, attrs.clipValueMin, attrs.clipValueMax),
  ),
  kernel<EluGradInputs>('EluGrad', (context, { dy, y }) =>
    apply(context, Fn.eluGradient, [asFloat(context, dy), asFloat(context, y)], 'float32'),
  ),
  batchNormConfig,
];
