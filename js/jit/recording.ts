// A compiled trace, which can be replayed.
import { engine, randomUniform, type Tensor, type Variable } from '@tensorflow/tfjs-core';
import { Op } from '../generated/ops.js';
import type { IndexCheck } from '../runtime/index-check.js';
import { neededOps, type Replay } from '../runtime/program.js';
import type { Context } from '../tfjs/context.js';
import { defers } from '../tfjs/flags.js';
import type { Entry } from '../tfjs/store.js';
import { type CompiledTrace, compile } from './compile.js';
import { OutputSlot, rootsOf, type Trace, type Value } from './trace.js';
import { mapLeaves } from './tree.js';

/** Indices that take less work than this, in elements, are checked at the call. */
const mostWorkAtCall = 1 << 16;

function hasCheapIndices({ ops }: Trace): boolean {
  const indices = ops.flatMap(({ op, inputs }) => (op === Op.reindex ? inputs : []));
  const operands = neededOps(ops, indices).flatMap((op) => op.inputs.concat(op.outputs));
  return operands.reduce((work, { size }) => work + size, 0) <= mostWorkAtCall;
}

/** It refers to neither the trace's ops nor the backend, and so keeps neither alive. */
export class Recording {
  readonly compiled: CompiledTrace;
  private readonly trace: Omit<Trace, 'ops' | 'uploadedArrays'>;
  private readonly outputs: readonly Value[];
  private readonly checksAtCall: boolean;

  constructor({ runtime, store }: Context, trace: Trace) {
    const { ops: _, uploadedArrays: __, ...rest } = trace;
    for (const entry of trace.capturedEntries) store.lateChecks.verify(entry);
    this.trace = rest;
    this.outputs = rootsOf(trace);
    // A variable must never take a spoiled value.
    this.checksAtCall = trace.assignments.length > 0 || hasCheapIndices(trace);
    this.compiled = compile(runtime, trace);
  }

  /** Returns the function's result. If it throws, no variable has changed. */
  replay(context: Context, args: readonly Entry[]): unknown {
    const { runtime, store } = context;
    for (const entry of args) store.lateChecks.verify(entry);
    context.begin();
    const { ids, checks } = this.queue(context, args);
    const entries = this.outputs.map(({ dtype, size }, index) =>
      store.add(dtype, size, ids[index]),
    );
    try {
      if (checks.length > 0) this.check(context, entries, checks);
      if (!defers()) runtime.flush();
      return this.deliver(entries);
    } finally {
      for (const entry of entries) store.release(entry);
    }
  }

  private queue({ runtime, store }: Context, args: readonly Entry[]): Replay {
    const { program, inputs } = this.compiled;
    const drawn = new Map<Value, Tensor>();
    const idOf = (value: Value) => {
      const { source } = value;
      if (source.kind === 'argument') return store.use(args[source.index]);
      if (source.kind === 'captured') return store.use(source.entry);
      const tensor = source.kind === 'variable' ? source.variable : (drawn.get(value) as Tensor);
      return store.get(tensor.dataId).id;
    };
    try {
      for (const draw of this.trace.draws) {
        // A draw that no op uses still takes its seed, for a program that has seeded Math.random.
        if (inputs.includes(draw)) drawn.set(draw, randomUniform([draw.size]));
        else Math.random();
      }
      return program.replay(runtime, inputs.map(idOf));
    } finally {
      for (const tensor of drawn.values()) tensor.dispose();
    }
  }

  private check({ store }: Context, entries: readonly Entry[], checks: IndexCheck[]): void {
    store.lateChecks.add(entries, checks);
    for (const check of checks) if (this.checksAtCall || !check.mustWait) check.verify();
    if (checks.some(({ hasPassed }) => !hasPassed)) return;
    for (const entry of entries) store.lateChecks.remove(entry);
  }

  private deliver(entries: readonly Entry[]): unknown {
    const { results, assignments, steps, template } = this.trace;
    const tensors = results.map(({ spec: { shape, dtype }, isKept }, index) => {
      const dataId = entries[index];
      dataId.refCount++;
      const tensor = engine().makeTensorFromTensorInfo({ dataId, shape, dtype });
      tensor.kept = isKept;
      return tensor;
    });
    for (const [index, { variable }] of assignments.entries()) {
      const { shape, dtype } = variable;
      const dataId: object = entries[results.length + index];
      variable.assign({ dataId, shape, dtype } as Variable);
    }
    for (const optimizer of steps) optimizer.incrementIterations();
    return mapLeaves(template, (leaf) => (leaf instanceof OutputSlot ? tensors[leaf.index] : leaf));
  }
}
