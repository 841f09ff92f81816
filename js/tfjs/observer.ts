// What the backend offers to js/jit, which it does not import.
import type { TensorInfo, TypedArray } from '@tensorflow/tfjs-core';
import type { Op } from '../generated/ops.js';
import type { Entry } from './store.js';

/** Is told of every way in which values enter the backend, change in it or leave it. */
export interface Observer {
  entered(kernelName: string, inputs: object, attrs: object): void;
  left(hasFailed: boolean): void;
  /** `entries` hold the inputs' values. Each output's data id is its entry. */
  ran(
    op: Op,
    inputs: readonly TensorInfo[],
    entries: readonly Entry[],
    outputs: readonly TensorInfo[],
    params: readonly number[],
  ): void;
  /** `given` is the caller's own array. */
  wrote(entry: Entry, given: TypedArray | null): void;
  /** The entry that was just written came from another backend. */
  adopted(entry: Entry): void;
  read(entry: Entry): void;
}
