import type { Op } from '../generated/ops.js';
import type { DataType, NumericType, Operand, TensorSpec } from '../runtime/tensor.js';

export type { DataType, Operand, TensorSpec };

/**
 * Where an op's records go: to the queue, or into a program. The context owns every tensor that it
 * makes, so an op disposes nothing. An op may return one of its inputs.
 */
export interface Context {
  /** Checks and records an op with one output. Parameters are 32-bit integers; see `floatBits`. */
  run(op: Op, inputs: readonly Operand[], output: TensorSpec, params?: readonly number[]): Operand;
  runMany(
    op: Op,
    inputs: readonly Operand[],
    outputs: readonly TensorSpec[],
    params?: readonly number[],
  ): Operand[];
  /** complex64 values are interleaved. */
  upload(values: ArrayLike<number>, shape: number[], dtype: NumericType): Operand;
}
