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
import { Fn } from '../generated/ops.js';
import { activate, apply, applyAsFloat, asFloat, cast, clamp } from './elementwise.js';
import { check, floatBits, kernel } from './kernel.js';

const activation = (name: string, kind: backend_util.Activation) =>
  kernel<UnaryInputs>(name, (context, { x }) => activate(context, x, kind));

const seluScales = [backend_util.SELU_SCALE, backend_util.SELU_SCALEALPHA].map(floatBits);

/** Only the last two steps touch x. The planner folds them into a convolution that made it. */
const batchNormConfig = kernel<FusedBatchNormInputs, Partial<FusedBatchNormAttrs>>(
  'FusedBatchNorm',
  (context, { x, mean, variance, scale, offset }, { varianceEpsilon }) => {
    const float = (tensor: typeof x) => asFloat(context, tensor);
    const factor = apply(
      context,
      Fn.divideByDeviation,
      [scale ? float(scale) : context.upload([1], [], 'float32'), float(variance)],
      'float32',
      [floatBits(varianceEpsilon ?? 0.001)],
    );
    const centred = apply(context, Fn.subtract, [float(x), float(mean)], 'float32');
    const y = offset
      ? apply(context, Fn.multiplyAdd, [centred, factor, float(offset)], 'float32')
      : apply(context, Fn.multiply, [centred, factor], 'float32');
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
