import {
  _FusedMatMul,
  type _FusedMatMulAttrs,
  type _FusedMatMulInputs,
  BatchMatMul,
  type BatchMatMulAttrs,
  type BatchMatMulInputs,
  type KernelConfig,
} from '@tensorflow/tfjs-core';
import { matMul, matMulSuitsInt8 } from '../../ops/index.js';
import { int8Weights, mayTakeInt8, ranInInt8, takeInt8 } from '../precision.js';
import { biasAndActivate } from './fused.js';
import { type Context, type Given, kernel, type TensorInfo, VerbatimError } from './kernel.js';

function multiply(
  context: Context,
  { a, b }: Given<BatchMatMulInputs>,
  attrs: BatchMatMulAttrs,
): TensorInfo {
  const { transposeA = false, transposeB = false } = attrs;
  const inInt8 = mayTakeInt8(b) && matMulSuitsInt8(b, transposeA, transposeB);
  try {
    return matMul(context, a, b, transposeA, transposeB, inInt8 ? takeInt8(b) : 'float32');
  } catch (error) {
    const { message } = error as Error;
    throw message.startsWith('inner shapes')
      ? new VerbatimError(`Error in matMul: ${message}`)
      : error;
  }
}

const batchMatMulConfig = kernel(BatchMatMul, multiply);

export const matMulConfigs: KernelConfig[] = [
  // Tests and benchmarks reach the two sets through the registered config. They are not public API.
  Object.assign(batchMatMulConfig, { int8Weights, ranInInt8 }),
  kernel<_FusedMatMulInputs, _FusedMatMulAttrs>(_FusedMatMul, (context, inputs, attrs) => {
    const product = multiply(context, inputs, attrs);
    return biasAndActivate(context, product, inputs, attrs);
  }),
];
