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
} from '@tensorflow/tfjs-core';
import { Fn } from '../../generated/ops.js';
import { activate, apply, applyAsFloat, asFloat, batchNorm, clamp } from '../../ops/index.js';
import { floatBits } from '../../runtime/bits.js';
import { kernel } from './kernel.js';

const activation = (name: string, kind: backend_util.Activation) =>
  kernel<UnaryInputs>(name, (context, { x }) => activate(context, x, kind));

const seluScales = [backend_util.SELU_SCALE, backend_util.SELU_SCALEALPHA].map(floatBits);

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
  kernel<FusedBatchNormInputs, Partial<FusedBatchNormAttrs>>(
    'FusedBatchNorm',
    (context, inputs, attrs) =>
      batchNorm(context, inputs.x, inputs, attrs.varianceEpsilon ?? 0.001),
  ),
];
