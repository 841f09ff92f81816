// A loaded model, as both ways in use it.

import { afterTurn, now } from '../loader/host.js';
import { sizeOf } from '../ops/index.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Scheduler } from '../runtime/scheduler.js';
import type { ModelProto } from './file/protobuf.js';
import { foldConstants } from './graph/fold.js';
import type { Edge, Graph } from './graph/graph.js';
import { importModel } from './graph/import.js';
import { fuseQuantizedGroups } from './graph/quantized-groups.js';
import type { Signature } from './graph/signature.js';
import { tooWide } from './run/lowering.js';
import { ProgramCache } from './run/programs.js';
import { Run } from './run/run.js';
import { type Constant, releaseAll, type Tensor, type Work } from './run/values.js';
import { int32 } from './types.js';

/** A run whose reads never have to wait still lets the event loop turn this often. */
const longestTurnMs = 8;
const mostOutputLists = 64;

export class Model {
  readonly signature: Signature;
  private readonly graph: Graph;
  private readonly constants: Set<Constant>;
  private readonly programs: ProgramCache;
  /** One list for each choice of outputs, as the list is what names a division of the graph. */
  private readonly outputLists = new Map<string, readonly Edge[]>();
  /** The model itself counts as one until it is disposed. */
  private users = 1;
  private isDisposed = false;

  constructor(
    readonly runtime: Runtime,
    proto: ModelProto,
  ) {
    ({ graph: this.graph, signature: this.signature } = importModel(proto));
    fuseQuantizedGroups(this.graph);
    this.constants = foldConstants(runtime, this.graph);
    this.programs = new ProgramCache(runtime);
  }

  /**
   * Takes over a tensor for each of the signature's inputs, and gives the outputs in these places of
   * it. They have passed all checks, and may still be pending.
   */
  *run(feeds: readonly Tensor[], places: readonly number[]): Work<Tensor[]> {
    const { runtime } = this;
    if (this.isDisposed) {
      releaseAll(runtime, feeds);
      throw new Error('the model has been released');
    }
    const run = new Run(runtime, this.programs);
    let outputs: Tensor[] = [];
    this.users++;
    try {
      outputs = yield* run.graph(this.graph, feeds, this.outputsAt(places));
      yield* run.verify();
      for (const { id, shape } of outputs.filter(({ isSaturated }) => isSaturated)) {
        yield id;
        const values = runtime.read(id, 0, sizeOf(shape), 'int32');
        if (values.includes(int32.least) || values.includes(int32.most)) throw new Error(tooWide);
      }
      return outputs.splice(0);
    } finally {
      releaseAll(runtime, outputs);
      run.close();
      this.leave();
    }
  }

  /** Runs that are under way still end well. */
  dispose(): void {
    if (!this.isDisposed) this.leave();
    this.isDisposed = true;
  }

  private leave(): void {
    if (--this.users > 0) return;
    this.programs.shrinkTo(0);
    releaseAll(this.runtime, this.constants);
  }

  private outputsAt(places: readonly number[]): readonly Edge[] {
    const key = places.join();
    const list = this.outputLists.get(key) ?? places.map((place) => this.graph.outputs[place]);
    if (this.outputLists.size > mostOutputLists) this.outputLists.clear();
    this.outputLists.set(key, list);
    return list;
  }
}

export function finishNow<Result>(runtime: Runtime, work: Work<Result>): Result {
  for (let step = work.next(); ; ) {
    if (step.done) return step.value;
    try {
      if (step.value !== 0) runtime.compute(step.value);
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next();
  }
}

/** Lets the event loop turn while the work waits. */
export async function finish<Result>(scheduler: Scheduler, work: Work<Result>): Promise<Result> {
  let turnStart = now();
  for (let step = work.next(); ; ) {
    if (step.done) return step.value;
    try {
      let waiting = step.value === 0 ? undefined : scheduler.compute(step.value);
      if (!waiting && now() - turnStart > longestTurnMs)
        waiting = new Promise<void>((resume) => afterTurn(resume));
      if (waiting) {
        await waiting;
        turnStart = now();
      }
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next();
  }
}
