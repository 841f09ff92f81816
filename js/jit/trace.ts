// What one call of a function did, as a graph of values.
import type { Tensor, TypedArray, Variable } from '@tensorflow/tfjs-core';
import type { ProgramOp } from '../runtime/program.js';
import type { StoredType, TensorSpec } from '../runtime/tensor.js';
import type { Entry } from '../tfjs/store.js';
import type { Guard, Reason } from './reason.js';
import type { CountingOptimizer } from './side-effects.js';

export type Source =
  | { kind: 'argument'; index: number }
  | { kind: 'variable'; variable: Variable }
  | { kind: 'captured'; entry: Entry }
  | { kind: 'upload'; values: TypedArray }
  /** A draw is of uniform numbers in [0, 1), which are new at each call. */
  | { kind: 'draw' | 'op' | 'unknown' };

/** The bits of `Value.dependsOn`. */
export const on = { arguments: 1, variables: 2, draws: 4, captured: 8 };

/** The data of a tensor, under any shape. */
export interface Value {
  readonly source: Source;
  readonly dtype: StoredType;
  readonly size: number;
  readonly dependsOn: number;
  /** Why a replay could not repeat it, which matters only if the function goes on to use it. */
  reason: Reason | null;
}

export const varies = ({ dependsOn }: Value) => (dependsOn & ~on.captured) !== 0;

export type TracedOp = ProgramOp<Value>;

/** Where a tensor stands in a result. */
export class OutputSlot {
  constructor(readonly index: number) {}
}

export interface Trace {
  /** The ops that the results and the assignments need, in order. */
  readonly ops: readonly TracedOp[];
  /** The result's key, and the result with an `OutputSlot` for each of `results`. */
  readonly resultKey: string;
  readonly template: unknown;
  readonly results: readonly { value: Value; spec: TensorSpec; isKept: boolean }[];
  readonly assignments: readonly { variable: Variable; value: Value }[];
  /** In order, whether or not the ops use them. */
  readonly draws: readonly Value[];
  readonly steps: readonly CountingOptimizer[];
  readonly capturedEntries: ReadonlySet<Entry>;
  readonly capturedTensors: ReadonlySet<Tensor>;
  /** The function's own arrays that it uploaded. */
  readonly uploadedArrays: readonly TypedArray[];
  readonly guards: readonly Guard[];
}

export const rootsOf = (trace: Pick<Trace, 'results' | 'assignments'>): Value[] =>
  [...trace.results, ...trace.assignments].map(({ value }) => value);

/** Lists all that a trace computes, in a form that does not depend on the call. */
export function fingerprint(trace: Trace): unknown[] {
  const items: unknown[] = [trace.resultKey, trace.draws.length, ...trace.steps];
  const numbers = new Map<Value, number>();
  const add = (value: Value) => {
    if (!numbers.has(value)) {
      numbers.set(value, numbers.size);
      items.push(value.dtype, ...Object.values(value.source));
    }
    items.push(numbers.get(value));
  };
  for (const { op, inputs, outputs, inputSpecs, outputSpecs, params } of trace.ops) {
    items.push(op, `${params}`, ...[...inputSpecs, ...outputSpecs].map(({ shape }) => `${shape}`));
    for (const value of [...inputs, ...outputs]) add(value);
  }
  for (const value of rootsOf(trace)) add(value);
  return items.concat(trace.assignments.map(({ variable }) => variable));
}

/** Compares lists by their items, and typed arrays among those by theirs. */
export function areEqual(a: ArrayLike<unknown>, b: ArrayLike<unknown>): boolean {
  for (let index = 0; index < a.length; index++) {
    const [left, right] = [a[index], b[index]];
    if (Object.is(left, right)) continue;
    if (!ArrayBuffer.isView(left) || !ArrayBuffer.isView(right)) return false;
    if (!areEqual(left as TypedArray, right as TypedArray)) return false;
  }
  return a.length === b.length;
}
