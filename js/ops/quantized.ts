// Products whose weights stay in 8 or 4 bits. The inputs are rounded to 8 bits at each call.
import { Op } from '../generated/ops.js';
import { quantizedParams, quantizedSourceParams, WeightKind } from '../generated/params.js';
import { check, checkDtype } from './checks.js';
import type { Context, Operand } from './context.js';
import { repaysRounding } from './matmul.js';
import { sizeOf } from './shapes.js';

/** Up to here a sum fits 32 bits. */
const mostDepth = 2 ** 15;
export const int4BlockSize = 32;

export interface QuantizedShape {
  readonly bits: 4 | 8;
  readonly depth: number;
  readonly columns: number;
}

/** A matrix as a file holds it. A weight is (value - zero) * scale. */
export interface QuantizedMatrix extends QuantizedShape {
  /** The bytes, four in each int32. */
  readonly words: Operand;
  readonly isSigned?: boolean;
  /** Whether a column's terms lie side by side, as they must in 4 bits. */
  readonly isByColumn: boolean;
  /** The terms that share a scale: all in 8 bits, and a multiple of `int4BlockSize` in 4. */
  readonly blockSize: number;
  /** Both are float32, [columns, blocks]. Without zeros, the middle of the range stands for zero. */
  readonly scales: Operand;
  readonly zeros?: Operand;
}

export const suitsQuantizedMatMul = (depth: number, columns: number) =>
  repaysRounding(depth, columns) && depth <= mostDepth;

/** The layouts are those of src/kernels/gemm/int8.h and matmul_int4.c. */
function packedWords({ bits, depth, columns }: QuantizedShape, hasZeros: boolean): number {
  const perColumn =
    bits === 8
      ? 4 * Math.ceil(depth / 16) + 2 + Number(hasZeros)
      : Math.ceil(depth / int4BlockSize) * (5 + Number(hasZeros));
  return 16 * Math.ceil(columns / 16) * perColumn;
}

const paramsOf = ({ bits, depth, columns }: QuantizedShape, hasZeros: boolean) =>
  quantizedParams(bits === 8 ? WeightKind.int8 : WeightKind.int4, depth, columns, hasZeros);

/** Lays weights out for `quantizedMatMul`. The result suits only the binary that made it. */
export function packQuantized(context: Context, matrix: QuantizedMatrix): Operand {
  const { words, scales, zeros, blockSize, isSigned, isByColumn } = matrix;
  const hasZeros = zeros !== undefined;
  return context.run(
    Op.packQuantized,
    zeros ? [words, scales, zeros] : [words, scales],
    { shape: [packedWords(matrix, hasZeros)], dtype: 'int32' },
    [...paramsOf(matrix, hasZeros), ...quantizedSourceParams(blockSize, isSigned, isByColumn)],
  );
}

/** Multiplies the last axis of `x`. A row with a NaN or an infinity gives a row of NaN. */
export function quantizedMatMul(
  context: Context,
  x: Operand,
  packed: Operand,
  shape: QuantizedShape,
): Operand {
  const { depth, columns } = shape;
  checkDtype('the input', x, ['float32']);
  check(
    x.shape[x.shape.length - 1] === depth,
    () => `[${x.shape}] cannot be multiplied by weights of [${depth},${columns}]`,
  );
  const hasZeros = sizeOf(packed.shape) > packedWords(shape, false);
  return context.run(
    Op.quantizedMatmul,
    [x, packed],
    { shape: [...x.shape.slice(0, -1), columns], dtype: 'float32' },
    paramsOf(shape, hasZeros),
  );
}
