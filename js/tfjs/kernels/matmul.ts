import type {
  _FusedMatMulAttrs,
  _FusedMatMulInputs,
  BatchMatMulAttrs,
  BatchMatMulInputs,
  KernelConfig,
} from '@tensorflow/tfjs-core';
import { matMul, matMulSuitsInt8 } from '../../ops/index.js';
import { precisionFor } from '../precision.js';
import { biasAndActivate } from './fused.js';
import { type Context, type Given, kernel, type TensorInfo, VerbatimError } from './kernel.js';

function multiply(
  context: Context,
  { a, b }: Given<BatchMatMulInputs>,
  attrs: BatchMatMulAttrs,
): TensorInfo {
  const { transposeA = false, transposeB = false } = attrs;
  const precision = precisionFor(context.int8Requests, b, () =>
    matMulSuitsInt8(b, transposeA, transposeB),
  );
  try {
    return matMul(context, a, b, transposeA, transposeB, precision);
  } catch (error) {
    const { message } = error as Error;
    throw message.startsWith('inner shapes')
      ? new VerbatimError(`Error in matMul: ${message}`)
      : error;
  }
}

export const matMulConfigs: KernelConfig[] = [
  kernel('BatchMatMul', multiply),
  kernel<_FusedMatMulInputs, _FusedMatMulAttrs>('_FusedMatMul', (context, inputs, attrs) => {
    const product = multiply(context, inputs, attrs);
    return biasAndActivate(context, product, inputs, attrs);
  }),
];
