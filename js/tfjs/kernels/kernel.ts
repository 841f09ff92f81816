import type { KernelConfig, TensorInfo } from '@tensorflow/tfjs-core';
import { withGradient } from '../../gradients/index.js';
import type { BackendWasm } from '../backend.js';
import type { Context } from '../context.js';

export type { Context, TensorInfo };

/** tfjs types every input as possibly undefined; only the optional ones are. */
export type Given<Inputs> = { [Name in keyof Inputs]: Exclude<Inputs[Name], undefined> };

type Compute<Inputs, Attrs> = (
  context: Context,
  inputs: Given<Inputs>,
  attrs: Attrs,
) => TensorInfo | TensorInfo[];

/** An error whose message tfjs-core's specs fix to the letter, so it gets no kernel name. */
export class VerbatimError extends Error {}

/**
 * V8 stores an array in one of several ways, by its history, and converts between them at each use
 * by code that has met more than one. Shapes from one source spare TensorFlow.js that.
 */
function freshShape(shape: readonly number[]): number[] {
  const copy = new Array<number>(shape.length);
  for (let axis = 0; axis < shape.length; axis++) copy[axis] = shape[axis] | 0;
  return copy;
}

/** The engine would take a Tensor object for a finished result, so results are always plain. */
function plain({ dataId, shape, dtype }: TensorInfo): TensorInfo {
  return { dataId, shape: freshShape(shape), dtype };
}

/** Makes a kernel's config. Whatever `compute` throws is given the kernel's name. */
export function kernel<Inputs, Attrs = unknown>(
  kernelName: string,
  compute: Compute<Inputs, Attrs>,
): KernelConfig {
  return withGradient({
    kernelName,
    backendName: 'wasm',
    kernelFunc({ inputs, attrs, backend }) {
      const { context } = backend as BackendWasm;
      const mark = context.begin();
      try {
        context.store.observer?.entered(kernelName, inputs, attrs ?? {});
        const result = compute(context, inputs as Given<Inputs>, (attrs ?? {}) as Attrs);
        const results = Array.isArray(result) ? result.map(plain) : [plain(result)];
        context.commit(mark, results);
        context.store.observer?.left(false);
        return Array.isArray(result) ? results : results[0];
      } catch (error) {
        context.store.observer?.left(true);
        context.discard(mark);
        if (error instanceof VerbatimError) throw error;
        throw new Error(`${kernelName}: ${(error as Error).message}`, { cause: error });
      }
    },
  });
}

export function checkVerbatim(condition: boolean, message: () => string): asserts condition {
  if (!condition) throw new VerbatimError(message());
}
