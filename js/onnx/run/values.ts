// The three forms of a tensor: in the model, between programs, and while a program is lowered.
import type { Operand } from '../../ops/index.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { StoredTensor } from '../file/tensors.js';
import type { ElementType } from '../types.js';

interface Typed {
  readonly type: ElementType;
  /** Whether an int32 at either end of its range may stand for an int64 beyond it. */
  readonly isSaturated?: boolean;
  /** Whether it is an int4 or a uint4 in the file. */
  readonly hasFourBits?: boolean;
  /** Anything by which the caller knows a feed. */
  readonly feed?: object;
  /** Set if the values start with those of such a feed along an axis, as a cache's do. */
  readonly base?: { readonly feed: object; readonly axis: number };
}

/** A tensor in the heap, which may still be pending. Its holder must release the id. */
export interface Tensor extends Typed {
  readonly id: number;
  readonly shape: number[];
  /** A copy of the values, if there is one at hand. */
  readonly host?: ArrayLike<number>;
}

/** While the model loads, its values may still be in the file. With neither, only its shape is left. */
export interface Constant extends Tensor {
  id: number;
  host?: ArrayLike<number>;
  stored?: StoredTensor;
}

/** An input or an output of a node that is being lowered. */
export interface Value extends Operand, Typed {
  /** Lets `weights.prepare` take a constant as the file has it, such as in 8 bits. */
  readonly stored?: StoredTensor;
}

/**
 * Work that yields the id of each tensor that it must wait for, or 0 where it can simply pause. Its
 * driver may ignore both, as a read computes what it needs.
 */
export type Work<Result> = Generator<number, Result, void>;

export function releaseAll(runtime: Runtime, tensors: Iterable<{ readonly id: number }>): void {
  for (const { id } of tensors) if (id !== 0) runtime.release(id);
}
