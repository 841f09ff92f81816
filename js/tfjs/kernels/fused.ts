import type { backend_util } from '@tensorflow/tfjs-core';
import { Fn } from '../../generated/ops.js';
import { activate, apply, cast, castReal, isWhole, reshaped } from '../../ops/index.js';
import type { Context, TensorInfo } from './kernel.js';

export interface FusedInputs {
  bias?: TensorInfo;
  preluActivationWeights?: TensorInfo;
}

export interface FusedAttrs {
  activation?: backend_util.Activation;
  leakyreluAlpha?: number;
}

function addBias(context: Context, product: TensorInfo, bias: TensorInfo): TensorInfo {
  const dtype = isWhole(product) && isWhole(bias) ? 'int32' : 'float32';
  const args = [cast(context, product, dtype), castReal(context, bias, dtype)];
  return apply(context, dtype === 'int32' ? Fn.addInt : Fn.add, args, dtype);
}

/**
 * Records a fused kernel's bias and activation as ops of their own. The planner makes them the
 * GEMM's epilogue, with deferral off too, as it sees a whole kernel at once.
 */
export function biasAndActivate(
  context: Context,
  product: TensorInfo,
  { bias, preluActivationWeights }: FusedInputs,
  { activation, leakyreluAlpha }: FusedAttrs,
  channelsFirst = false,
): TensorInfo {
  const aligned = (operand?: TensorInfo) =>
    channelsFirst && operand?.shape.length === 1
      ? reshaped(operand, [operand.shape[0], 1, 1])
      : operand;
  const biased = bias ? addBias(context, product, aligned(bias) as TensorInfo) : product;
  const slopes = aligned(preluActivationWeights);
  return activate(context, biased, activation ?? 'linear', slopes, leakyreluAlpha);
}
