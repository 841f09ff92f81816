import {
  _FusedMatMul,
  type _FusedMatMulAttrs,
  type _FusedMatMulInputs,
  BatchMatMul,
  type BatchMatMulAttrs,
  type BatchMatMulInputs,
  backend_util,
  type KernelConfig,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { matmulParams } from '../../generated/params.js';
import { int8Weights, ranInInt8, takesInt8 } from '../precision.js';
import { cast, castReal, isWhole } from './elementwise.js';
import { biasAndActivate } from './fused.js';
import { type Context, check, kernel, reshaped, type TensorInfo, VerbatimError } from './kernel.js';

/** The rows and columns of the matrices that a tensor stands for. */
function matrixShape({ shape }: TensorInfo, transposed: boolean): [number, number] {
  check(shape.length >= 2, () => `the inputs must have rank 2 or more, but one is [${shape}]`);
  const rows = shape[shape.length - 2];
  const columns = shape[shape.length - 1];
  return transposed ? [columns, rows] : [rows, columns];
}

function withRank(x: TensorInfo, rank: number): TensorInfo {
  const missing = rank - x.shape.length;
  return missing === 0 ? x : reshaped(x, [...Array(missing).fill(1), ...x.shape]);
}

export function matMul(
  context: Context,
  a: TensorInfo,
  b: TensorInfo,
  transposeA = false,
  transposeB = false,
): TensorInfo {
  const [rows, depth] = matrixShape(a, transposeA);
  const [depthOfB, columns] = matrixShape(b, transposeB);
  if (depth !== depthOfB) {
    throw new VerbatimError(
      `Error in matMul: inner shapes (${depth}) and (${depthOfB}) of Tensors with shapes ` +
        `${a.shape} and ${b.shape} and transposeA=${transposeA} and transposeB=${transposeB} ` +
        'must match.',
    );
  }
  const batch = backend_util.assertAndGetBroadcastShape(a.shape.slice(0, -2), b.shape.slice(0, -2));
  const shape = [...batch, rows, columns];
  const whole = isWhole(a) && isWhole(b);
  const dtype = whole ? 'int32' : 'float32';
  const inputs = [a, b].map((x) => withRank(castReal(context, x, dtype), shape.length));
  const inInt8 = !transposeA && takesInt8(b, depth, columns);
  const params = matmulParams(transposeA, transposeB, inInt8);
  const product = context.run(Op.matmul, inputs, { shape, dtype }, params);
  return whole ? cast(context, product, a.dtype) : product;
}

const batchMatMulConfig = kernel<BatchMatMulInputs, BatchMatMulAttrs>(
  BatchMatMul,
  (context, { a, b }, attrs) => matMul(context, a, b, attrs.transposeA, attrs.transposeB),
);

export const matMulConfigs: KernelConfig[] = [
  // Tests and benchmarks reach the two sets through the registered config. They are not public API.
  Object.assign(batchMatMulConfig, { int8Weights, ranInInt8 }),
  kernel<_FusedMatMulInputs, _FusedMatMulAttrs>(_FusedMatMul, (context, inputs, attrs) => {
    const product = matMul(context, inputs.a, inputs.b, attrs.transposeA, attrs.transposeB);
    return biasAndActivate(context, product, inputs, attrs);
  }),
];
