// A compiled trace, which can be replayed.
import { engine, env, randomUniform, type Tensor, type Variable } from '@tensorflow/tfjs-core';
import { type CheckedOp, IndexCheck } from '../runtime/index-check.js';
import type { StoredType, TensorSpec } from '../runtime/tensor.js';
import type { Context } from '../tfjs/context.js';
import { deferralFlag } from '../tfjs/flags.js';
import { checksOf, type Entry } from '../tfjs/store.js';
import { compile } from './program.js';
import type { CountingOptimizer } from './side-effects.js';
import { entryOf, type Guard, Hole, rootsOf, type Trace, type Value } from './trace.js';
import { mapLeaves } from './tree.js';

/** One of the program's inputs, or of its outputs, which are numbered after them. */
interface Export {
  readonly number: number;
  readonly dtype: StoredType;
  readonly size: number;
}

/** It refers to nothing of the trace or of the backend, and so keeps neither alive. */
export class Recording {
  readonly bytes: number;
  readonly isAsync: boolean;
  /** The tensors in wasm that it owns. */
  readonly ownedIds: readonly number[];

  private readonly programId: number;
  private readonly valueCount: number;
  private readonly outputCount: number;
  private readonly inputIds: Int32Array;
  /** The inputs that each replay binds anew, to the argument of that index or to that variable. */
  private readonly bindings: { number: number; to: number | Variable }[] = [];
  private readonly draws: { number: number; size: number }[] = [];
  private readonly exports: readonly Export[];
  /** These three name exports by index. */
  private readonly results: readonly { from: number; spec: TensorSpec; isKept: boolean }[];
  private readonly assignments: readonly { from: number; variable: Variable }[];
  private readonly checks: readonly { from: number; op: CheckedOp }[];
  private readonly template: unknown;

  constructor(
    context: Context,
    trace: Trace,
    readonly guards: readonly Guard[],
    private readonly steps: readonly CountingOptimizer[],
  ) {
    const program = compile(context.runtime, trace);
    const { inputs, outputs, constants, checkedOps } = program;
    this.bytes = program.bytes;
    this.isAsync = trace.isAsync;
    this.ownedIds = [program.id, ...constants.values()];
    this.programId = program.id;
    this.valueCount = program.valueCount;
    this.outputCount = outputs.length;
    this.template = trace.template;

    this.inputIds = new Int32Array(inputs.length);
    for (const [number, value] of inputs.entries()) {
      const { source } = value;
      if (source.kind === 'argument') this.bindings.push({ number, to: source.index });
      else if (source.kind === 'variable') this.bindings.push({ number, to: source.variable });
      else if (source.kind === 'draw') this.draws.push({ number, size: value.size });
      else this.inputIds[number] = constants.get(value) ?? entryOf(value).id;
    }

    const exported = [...new Set([...rootsOf(trace), ...checkedOps.map((op) => op.inputs[0])])];
    const numbered = [...inputs, ...outputs];
    const indexOf = (value: Value) => exported.indexOf(value);
    this.exports = exported.map((value) => {
      return { number: numbered.indexOf(value), dtype: value.dtype, size: value.size };
    });
    this.results = trace.results.map(({ value, ...rest }) => ({ from: indexOf(value), ...rest }));
    this.assignments = trace.assignments.map(({ value, variable }) => {
      return { from: indexOf(value), variable };
    });
    this.checks = checkedOps.map(({ inputs: [indices], outputs: _, ...op }) => {
      return { from: indexOf(indices), op };
    });
  }

  /**
   * Returns the function's result, and adds the checks that it leaves open to `openChecks`. If it
   * throws, no variable has changed.
   */
  replay(context: Context, args: readonly Entry[], openChecks: Set<IndexCheck>): unknown {
    const { runtime, store } = context;
    context.begin();
    const bound = this.bindings.map(({ number, to }) => {
      const entry = typeof to === 'number' ? args[to] : store.get(to.dataId);
      this.inputIds[number] = entry.id;
      return entry;
    });
    const entries = this.draws.length > 0 ? this.drawAndQueue(context) : this.queue(context);
    try {
      const checks = this.check(context, entries, openChecks, checksOf(bound));
      for (const entry of entries) entry.checks = checks;
      if (!env().getBool(deferralFlag)) runtime.flush();
      return this.deliver(entries);
    } finally {
      for (const entry of entries) store.release(entry);
    }
  }

  private drawAndQueue(context: Context): Entry[] {
    engine().startScope();
    try {
      for (const { number, size } of this.draws) {
        this.inputIds[number] = context.store.get(randomUniform([size]).dataId).id;
      }
      return this.queue(context);
    } finally {
      engine().endScope();
    }
  }

  /** Returns a new entry for each export. */
  private queue({ runtime, store }: Context): Entry[] {
    const { inputIds } = this;
    const outputIds = runtime.replay(this.programId, inputIds, this.outputCount, this.valueCount);
    return this.exports.map(({ number, dtype, size }) => {
      const isInput = number < inputIds.length;
      const id = isInput ? runtime.retain(inputIds[number]) : outputIds[number - inputIds.length];
      return store.add(dtype, size, id);
    });
  }

  /** Returns the checks that a read of the results has to make. */
  private check(
    { runtime }: Context,
    entries: readonly Entry[],
    openChecks: Set<IndexCheck>,
    inherited: Entry['checks'],
  ): Entry['checks'] {
    if (this.checks.length === 0 && inherited === null) return null;
    const own = this.checks.map(({ from, op }) => {
      const check = new IndexCheck(runtime, op, runtime.retain(entries[from].id));
      openChecks.add(check);
      return check;
    });
    const checks = [...(inherited ?? []), ...own];
    // A variable must never take a spoiled value.
    const now = this.assignments.length > 0 ? checks : own.filter(({ mustWait }) => !mustWait);
    for (const check of now) check.verify();
    return checks;
  }

  private deliver(entries: readonly Entry[]): unknown {
    const tensors = this.results.map(({ from, spec: { shape, dtype }, isKept }) => {
      const dataId = entries[from];
      dataId.refCount++;
      const tensor = engine().makeTensorFromTensorInfo({ dataId, shape, dtype });
      tensor.kept = isKept;
      return tensor;
    });
    for (const { from, variable } of this.assignments) {
      const { shape, dtype } = variable;
      variable.assign({ dataId: entries[from], shape, dtype } as unknown as Tensor);
    }
    for (const optimizer of this.steps) optimizer.incrementIterations();
    return mapLeaves(this.template, (leaf) => (leaf instanceof Hole ? tensors[leaf.index] : leaf));
  }
}
