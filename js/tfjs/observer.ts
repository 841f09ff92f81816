// What the backend offers to js/jit, which it does not import.
import type { TensorInfo } from '@tensorflow/tfjs-core';
import type { Op } from '../generated/ops.js';
import type { Entry } from './store.js';

/** Is told of every way in which values enter the backend, change in it or leave it. */
export interface Observer {
  entered(kernelName: string, inputs: object): void;
  /** The kernel has thrown. */
  failed(): void;
  /** `entries` hold the inputs' values. Each output's data id is its entry. */
  ran(
    op: Op,
    inputs: readonly TensorInfo[],
    entries: readonly Entry[],
    outputs: readonly TensorInfo[],
    params: readonly number[],
  ): void;
  wrote(entry: Entry): void;
  /** The entry that was just written came from another backend. */
  adopted(entry: Entry): void;
  read(entry: Entry): void;
}

/** A check of indices that were still pending when their op was replayed. */
export interface LateCheck {
  readonly hasPassed: boolean;
  /** Computes the indices if it must, and throws if one is bad. */
  verify(): void;
}
