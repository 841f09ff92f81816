// Wraps a model's ways to predict. Weights are marked for 8 bits only during such a call, so training
// and every other use of them stay in float32.
import { engine } from '@tensorflow/tfjs-core';
import { currentContext, runningContexts } from '../jit/backend-state.js';
import { override } from '../jit/intercept.js';
import { jitModel, type Model } from '../jit/models.js';
import { type Target, targets } from '../jit/targets.js';
import { isTensor, mapLeaves, tensorsIn } from '../jit/tree.js';
import type { Int8Request } from '../tfjs/precision.js';
import { nextTensorId } from '../tfjs/variables.js';
import { Check, type Int8Report } from './check.js';
import { compare, toComparison } from './compare.js';
import { type LaterRead, readLater } from './later.js';
import { currentWeights, type Weight, type WeightedModel } from './weights.js';

type Method = (inputs: unknown, option?: unknown) => unknown;

interface Predictor extends Model, WeightedModel {
  stateful?: boolean;
  outputNodes?: string[];
  predict: Method;
  predictOnBatch?: Method;
  execute?: Method;
  executeAsync?: Method;
}

interface Trial {
  weights: Weight[];
  check: Check;
}

/** A call returns the outputs of a run with `weights` in 8 bits. `trial` is for a second run. */
interface Plan {
  weights: Weight[];
  trial?: Trial;
}

const none: Weight[] = [];

const keys = new WeakMap<Weight[], number>();
let keyCount = 0;

class Int8Model {
  private marked = none;
  private readonly request: Int8Request = { weights: new WeakSet(), taken: new WeakSet() };
  /** An error says nothing about other outputs, so each choice of nodes has its own check. */
  private readonly checks = new Map<string, Check>();
  private latest: Check | string = 'the model has not been called yet';
  /** Set while a comparison is being computed. */
  private comparison: LaterRead | null = null;
  /** Whether an asynchronous call with a trial is under way. */
  private isTrying = false;
  private asyncCalls = 0;
  private lastAsyncCall: Promise<unknown> = Promise.resolve();

  constructor(private readonly model: Predictor) {}

  /** Names the weights that are marked now, so that each choice has its own recordings. */
  variant(): number {
    const { marked } = this;
    if (marked.length === 0) return 0;
    if (!keys.has(marked)) keys.set(marked, ++keyCount);
    return keys.get(marked) as number;
  }

  report(): Int8Report {
    this.comparison?.poll();
    const { latest } = this;
    if (typeof latest !== 'string') return latest.report();
    return { inInt8: [], inFloat32: [], reason: latest, error: 0 };
  }

  call(run: (inputs: unknown) => unknown, inputs: unknown, outputs: unknown): unknown {
    const { weights, trial } = this.plan(inputs, outputs);
    // An asynchronous call may be under way.
    const outer = this.mark(weights);
    try {
      const result = run(inputs);
      if (trial === undefined) return result;
      const endTrial = this.beginTrial(trial.weights);
      try {
        engine().tidy(() => this.judge(trial, inputs, result, run(inputs)));
      } catch {
        trial.check.miss();
      }
      endTrial();
      return result;
    } finally {
      this.mark(outer);
    }
  }

  /** The marks last across every `await` of a call, so these calls take turns. */
  async callAsync(run: (inputs: unknown) => unknown, given: unknown, outputs: unknown) {
    // The caller may dispose its inputs before this call's turn, or its second run.
    const inputs = mapLeaves(given, (x) => (isTensor(x) ? engine().keep(x.clone()) : x));
    const held = tensorsIn(inputs);
    const start = () => this.runAsync(run, inputs, outputs);
    const call = this.asyncCalls++ === 0 ? start() : this.lastAsyncCall.then(start);
    // Not the call itself, which would keep its result alive.
    this.lastAsyncCall = call.then(
      () => {},
      () => {},
    );
    let result: unknown;
    try {
      result = await call;
      return result;
    } finally {
      this.asyncCalls--;
      const returned = tensorsIn(result);
      for (const tensor of held) if (!returned.includes(tensor)) tensor.dispose();
    }
  }

  private async runAsync(run: (inputs: unknown) => unknown, inputs: unknown, outputs: unknown) {
    // Its work is ahead of this call's in any case.
    if (this.comparison) await this.comparison.delivered;
    const { weights, trial } = this.plan(inputs, outputs);
    this.mark(weights);
    this.isTrying = trial !== undefined;
    try {
      const result = await run(inputs);
      if (trial === undefined) return result;
      const endTrial = this.beginTrial(trial.weights);
      const lastOldId = nextTensorId();
      let tried: unknown;
      try {
        tried = await run(inputs);
        this.judge(trial, inputs, result, tried);
      } catch {
        trial.check.miss();
      }
      // A graph may return one of its inputs or weights as it is.
      for (const tensor of tensorsIn(tried)) if (tensor.id > lastOldId) tensor.dispose();
      endTrial();
      return result;
    } finally {
      this.mark(none);
      this.isTrying = false;
    }
  }

  private whyNotNow(): string | null {
    const context = currentContext();
    if (context === null) return 'another backend is in use';
    if (engine().state.gradientDepth > 0) return 'a gradient is being taken';
    // Its replays would never come back here to be checked.
    if (context.store.observer !== null) return 'a function is being recorded';
    // Errors would add up in the state, and a second run would advance it.
    return this.model.stateful ? 'the model is stateful' : null;
  }

  private plan(inputs: unknown, outputs: unknown): Plan {
    const reason = this.whyNotNow();
    if (reason !== null) {
      this.latest = reason;
      return { weights: none };
    }
    this.comparison?.poll();
    const inputNames = isTensor(inputs) || Array.isArray(inputs) ? [] : Object.keys(inputs ?? {});
    const key = `${inputNames} > ${outputs || (this.model.outputNodes ?? '')}`;
    let check = this.checks.get(key);
    const weights = currentWeights(this.model, check?.weights);
    if (check?.weights !== weights) check = new Check(weights, check);
    this.checks.set(key, check);
    this.latest = check;
    // One trial at a time, so that each outcome meets the check as the trial left it.
    const trial = this.comparison === null && !this.isTrying && check.nextTrial();
    return trial
      ? { weights: none, trial: { weights: trial, check } }
      : { weights: check.approved };
  }

  /** Returns the weights that were marked before. */
  private mark(weights: Weight[]): Weight[] {
    const before = this.marked;
    for (const { dataId } of before) this.request.weights.delete(dataId);
    for (const { dataId } of weights) this.request.weights.add(dataId);
    for (const { int8Requests } of runningContexts()) {
      if (weights.length > 0) int8Requests.add(this.request);
      else int8Requests.delete(this.request);
    }
    this.marked = weights;
    return before;
  }

  /** Returns what ends the trial. `whyNotReplayed` then still speaks of the caller's run. */
  private beginTrial(weights: Weight[]): () => void {
    const target = targets.get(this.model) as Target;
    const { reason } = target;
    this.mark(weights);
    for (const { dataId } of weights) this.request.taken.delete(dataId);
    return () => {
      target.reason = reason;
    };
  }

  private judge(
    { weights, check }: Trial,
    inputs: unknown,
    expected: unknown,
    actual: unknown,
  ): void {
    const context = currentContext();
    // The program may change its backend during an asynchronous call.
    if (context === null) return;
    const used = weights.filter(({ dataId }) => this.request.taken.has(dataId));
    const summary = compare(tensorsIn(inputs), tensorsIn(expected), tensorsIn(actual));
    const result = tensorsIn(expected).find(({ dtype }) => dtype !== 'string') ?? summary;
    this.comparison = readLater(context, summary, result, (values) => {
      this.comparison = null;
      if (values === null) check.miss();
      else check.learn(used, toComparison(values));
    });
    summary.dispose();
  }
}

const int8Models = new WeakMap<object, Int8Model>();

export const isInt8 = (model: object) => int8Models.has(model);

/** Patches a model in place, once. */
export function jitInt8<M extends Model>(model: M): M {
  if (isInt8(model)) return model;
  if (typeof model?.predict !== 'function') {
    throw new Error('jit: int8 is for a GraphModel or a LayersModel');
  }
  if (targets.has(model)) throw new Error('jit: the model already runs under jit in float32');
  const predictor = model as unknown as Predictor;
  const int8 = new Int8Model(predictor);
  jitModel(model, () => int8.variant());
  int8Models.set(model, int8);
  override(predictor, 'execute', (execute, inputs, outputs) =>
    int8.call((given) => execute(given, outputs), inputs, outputs),
  );
  override(predictor, 'executeAsync', (execute, inputs, outputs) =>
    int8.callAsync((given) => execute(given, outputs), inputs, outputs),
  );
  // A GraphModel predicts through the two above.
  for (const name of predictor.executeAsync ? [] : (['predict', 'predictOnBatch'] as const)) {
    override(predictor, name, (predict, inputs, config) =>
      int8.call((given) => predict(given, config), inputs, null),
    );
  }
  return model;
}

/** Says which of a model's weights run in 8 bits now, which are kept in float32, and why. */
export function int8Report(model: object): Int8Report {
  const report = int8Models.get(model)?.report();
  if (report) return report;
  throw new Error("int8Report: the argument must be a model that jit was given with 'int8'");
}
