// The three forms of a tensor: in the model, between programs, and while a program is lowered.
import { type Operand, sameShape, sizeOf } from '../../ops/index.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { TypedArray } from '../../runtime/tensor.js';
import type { StoredTensor } from '../file/tensors.js';
import { dtypeOf, type ElementType } from '../types.js';

interface Typed {
  readonly type: ElementType;
  /** Whether an int32 at either end of its range may stand for an int64 beyond it. */
  readonly isSaturated?: boolean;
  /** Whether it is an int4 or a uint4 in the file. */
  readonly hasFourBits?: boolean;
}

/** A tensor in the heap, which may still be pending. Its holder must release the id. */
export interface Tensor extends Typed {
  readonly id: number;
  readonly shape: number[];
  /** A copy of the values, if there is one at hand. */
  readonly host?: ArrayLike<number>;
  /** Marks a feed that may grow as a cache does. It is anything by which the caller knows it. */
  readonly cache?: object;
  /** That of the feed whose values these start with, along `leadingAxis`. */
  readonly grownFrom?: object;
  /** A cache that has grown is stored with that axis first, so that it grows at its end. */
  readonly leadingAxis?: number;
}

/** While the model loads, its values may still be in the file. Once weights have replaced it, only its shape is left. */
export interface Constant extends Tensor {
  id: number;
  host?: ArrayLike<number>;
  stored?: StoredTensor;
}

/** An input or an output of a node that is being lowered. */
export interface Value extends Operand, Typed {
  /** Lets `weights.prepare` take a constant as the file has it, such as in 8 bits. */
  readonly stored?: StoredTensor;
  /** The tensor that it was made from, which a branch hands on as it is. */
  readonly tensor?: Tensor;
}

/**
 * Work that yields the id of each tensor that it must wait for, or 0 where it can simply pause. Its
 * driver may ignore both, as a read computes what it needs.
 */
export type Work<Result> = Generator<number, Result, void>;

export function releaseAll(runtime: Runtime, tensors: Iterable<{ readonly id: number }>): void {
  for (const { id } of tensors) if (id !== 0) runtime.release(id);
}

/** A cache passes into a branch and out of it in its own order of axes, unless it was reshaped. */
export function cacheIn({ tensor, shape }: Value): Tensor | undefined {
  return (tensor?.cache ?? tensor?.grownFrom) && sameShape(tensor.shape, shape)
    ? tensor
    : undefined;
}

/** Copies a cache's values into row-major order. `stored` may go on past them. */
export function inRowMajorOrder(stored: Float32Array, shape: number[], leadingAxis = 0) {
  const [length, inner] = [shape[leadingAxis], sizeOf(shape.slice(leadingAxis + 1))];
  const outer = sizeOf(shape.slice(0, leadingAxis));
  if (outer === 1) return stored.slice(0, length * inner);
  const values = new Float32Array(sizeOf(shape));
  for (let row = 0; row < length * outer; row++) {
    const to = (row % outer) * length + Math.floor(row / outer);
    values.set(stored.subarray(row * inner, (row + 1) * inner), to * inner);
  }
  return values;
}

export function valuesOf(runtime: Runtime, { id, shape, type, leadingAxis }: Tensor): TypedArray {
  const values = runtime.read(id, 0, sizeOf(shape), dtypeOf(type));
  return leadingAxis ? inRowMajorOrder(values as Float32Array, shape, leadingAxis) : values;
}
