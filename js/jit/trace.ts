// What one call of a function did, as a graph of values.
import type { Tensor, TypedArray, Variable } from '@tensorflow/tfjs-core';
import type { Op } from '../generated/ops.js';
import type { StoredType, TensorSpec } from '../runtime/tensor.js';
import type { Entry } from '../tfjs/store.js';
import type { Refusal } from './refusal.js';

export type Source =
  | { kind: 'argument'; index: number }
  | { kind: 'variable'; variable: Variable }
  | { kind: 'captured'; entry: Entry; tensors: Set<Tensor> }
  | { kind: 'upload'; values: TypedArray }
  /** Uniform numbers in [0, 1), drawn anew at each call. */
  | { kind: 'draw' }
  | { kind: 'op'; op: TracedOp }
  | { kind: 'unknown' };

/** The bits of `Value.dependsOn`. */
export const onArguments = 1;
export const onVariables = 2;
export const onDraws = 4;
export const onCaptured = 8;

/** The data of a tensor, under any shape. */
export interface Value {
  readonly source: Source;
  readonly dtype: StoredType;
  readonly size: number;
  readonly dependsOn: number;
  /** Why a replay could not repeat it, which matters only if the function goes on to use it. */
  readonly obstacle: Refusal | null;
}

export const varies = ({ dependsOn }: Value) => (dependsOn & ~onCaptured) !== 0;

export interface TracedOp {
  readonly op: Op;
  readonly inputs: readonly Value[];
  readonly outputs: Value[];
  readonly inputSpecs: readonly TensorSpec[];
  readonly outputSpecs: readonly TensorSpec[];
  readonly params: readonly number[];
  /** The kernel that recorded it, for error messages. */
  readonly kernelName: string;
}

export interface Trace {
  /** The ops that the results and the assignments need, in order. */
  readonly ops: readonly TracedOp[];
  /** The result as `describe` gives it, and as a tree with a `Hole` for each of `results`. */
  readonly description: string;
  readonly template: unknown;
  readonly results: readonly { value: Value; spec: TensorSpec; isKept: boolean }[];
  readonly assignments: readonly { variable: Variable; value: Value }[];
  readonly isAsync: boolean;
  /** The tensors from outside that it used. */
  readonly captured: readonly Value[];
  /** Those that only were touched while an async function waited, perhaps by other code. */
  readonly perhapsCaptured: readonly Value[];
  /** Each returns what has changed since, so that the trace no longer holds, or else null. */
  readonly guards: readonly Guard[];
}

export type Guard = () => string | null;

export class Hole {
  constructor(readonly index: number) {}
}

/** The ops that `roots` need, in their order. The walk stops at the ops that `isGiven` accepts. */
export function neededOps(
  ops: readonly TracedOp[],
  roots: Iterable<Value>,
  isGiven: (op: TracedOp) => boolean = () => false,
): TracedOp[] {
  const needed = new Set(roots);
  const kept: TracedOp[] = [];
  for (let index = ops.length - 1; index >= 0; index--) {
    const op = ops[index];
    if (!op.outputs.some((output) => needed.has(output)) || isGiven(op)) continue;
    kept.push(op);
    for (const input of op.inputs) needed.add(input);
  }
  return kept.reverse();
}

export const rootsOf = (trace: Pick<Trace, 'results' | 'assignments'>): Value[] =>
  [...trace.results, ...trace.assignments].map(({ value }) => value);

export const entryOf = ({ source }: Value) => (source as { entry: Entry }).entry;

/** Lists all that a trace computes, in a form that does not depend on the call. */
function flatten(trace: Trace): unknown[] {
  const items: unknown[] = [trace.description, trace.isAsync];
  const numbers = new Map<Value, number>();
  const add = (value: Value) => {
    const { source } = value;
    if (!numbers.has(value)) {
      numbers.set(value, numbers.size);
      items.push(source.kind, value.dtype);
      if (source.kind === 'argument') items.push(source.index);
      if (source.kind === 'variable') items.push(source.variable);
      if (source.kind === 'upload') items.push(source.values);
      if (source.kind === 'captured') items.push(source.entry);
    }
    items.push(numbers.get(value));
  };
  for (const { op, inputs, outputs, inputSpecs, outputSpecs, params } of trace.ops) {
    items.push(op, `${params}`, ...[...inputSpecs, ...outputSpecs].map(({ shape }) => `${shape}`));
    for (const value of [...inputs, ...outputs]) add(value);
  }
  for (const value of rootsOf(trace)) add(value);
  for (const { variable } of trace.assignments) items.push(variable);
  return items;
}

function isSameItem(a: unknown, b: unknown): boolean {
  if (!ArrayBuffer.isView(a) || !ArrayBuffer.isView(b)) return a === b;
  const [left, right] = [new Uint8Array(a.buffer), new Uint8Array(b.buffer)];
  let index = 0;
  while (index < left.length && left[index] === right[index]) index++;
  return index === left.length && index === right.length;
}

export function capturesTheSame(a: Trace, b: Trace): boolean {
  const entries = new Set(a.captured.map(entryOf));
  return entries.size === b.captured.length && b.captured.every((v) => entries.has(entryOf(v)));
}

export function computesTheSame(a: Trace, b: Trace): boolean {
  const [left, right] = [flatten(a), flatten(b)];
  return left.length === right.length && left.every((item, i) => isSameItem(item, right[i]));
}

export function capturedGuard(captured: readonly Value[]): Guard {
  const entries = captured.map(entryOf);
  // A disposed tensor's data lives on if a clone shares it.
  const tensors = captured.flatMap(({ source }) => [
    ...(source as { tensors: Set<Tensor> }).tensors,
  ]);
  return () =>
    entries.some(({ token }) => token === null) || tensors.some(({ isDisposed }) => isDisposed)
      ? 'a tensor that the function captured has been disposed'
      : null;
}

export function firstChange(guards: readonly Guard[]): string | null {
  for (const guard of guards) {
    const change = guard();
    if (change !== null) return change;
  }
  return null;
}
