import { Op } from '../generated/ops.js';
import { matmulParams } from '../generated/params.js';
import { check } from './checks.js';
import type { Context, Operand } from './context.js';
import { cast, castReal, isWhole } from './elementwise.js';
import { broadcastShapes, withRank } from './shapes.js';

/** With 'int8', a product that suits 8 bits runs in them. Any other still runs in float32. */
export type Precision = 'float32' | 'int8';

/** Below these sizes, scaling the inputs and the sums costs what the bytes save. */
export const repaysRounding = (depth: number, columns: number) => depth >= 64 && columns >= 32;
/** Up to here a sum fits 32 bits. */
const mostInt8Depth = 2 ** 17;

/** The rows and columns of the matrices that a tensor stands for. */
function matrixShape({ shape }: Operand, transposed: boolean): [number, number] {
  check(shape.length >= 2, () => `the inputs must have rank 2 or more, but one is [${shape}]`);
  const rows = shape[shape.length - 2];
  const columns = shape[shape.length - 1];
  return transposed ? [columns, rows] : [rows, columns];
}

export function matMulSuitsInt8(b: Operand, transposeA = false, transposeB = false): boolean {
  if (transposeA || b.dtype !== 'float32') return false;
  const [depth, columns] = matrixShape(b, transposeB);
  if (!repaysRounding(depth, columns) || depth > mostInt8Depth) return false;
  return b.shape.slice(0, -2).every((size) => size === 1);
}

/** The axes before the last two broadcast. */
export function matMul(
  context: Context,
  a: Operand,
  b: Operand,
  transposeA = false,
  transposeB = false,
  precision: Precision = 'float32',
): Operand {
  const [rows, depth] = matrixShape(a, transposeA);
  const [depthOfB, columns] = matrixShape(b, transposeB);
  if (depth !== depthOfB) {
    throw new Error(
      `inner shapes (${depth}) and (${depthOfB}) of Tensors with shapes ${a.shape} and ${b.shape} ` +
        `and transposeA=${transposeA} and transposeB=${transposeB} must match.`,
    );
  }
  const shape = broadcastShapes(a.shape.slice(0, -2), b.shape.slice(0, -2));
  shape.push(rows, columns);
  const whole = isWhole(a) && isWhole(b);
  const dtype = whole ? 'int32' : 'float32';
  const inputs = [a, b].map((x) => withRank(castReal(context, x, dtype), shape.length));
  const inInt8 = precision === 'int8' && matMulSuitsInt8(b, transposeA, transposeB);
  const params = matmulParams(transposeA, transposeB, inInt8);
  const product = context.run(Op.matmul, inputs, { shape, dtype }, params);
  return whole ? cast(context, product, a.dtype) : product;
}
