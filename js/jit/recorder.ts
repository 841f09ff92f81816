// Watches one call of a function, which runs as it always does, and makes a Trace of it.
import {
  engine,
  type Tensor,
  type TensorInfo,
  type TypedArray,
  type Variable,
} from '@tensorflow/tfjs-core';
import { Op } from '../generated/ops.js';
import type { NumericType, TensorSpec } from '../runtime/tensor.js';
import { arrayLength } from '../runtime/tensor.js';
import type { Context } from '../tfjs/context.js';
import type { Observer } from '../tfjs/observer.js';
import { type Entry, verify } from '../tfjs/store.js';
import { viewOfArguments } from './argument-view.js';
import { currentContext, nextTensorId } from './backend-state.js';
import { forNow, Refusal } from './refusal.js';
import { SideEffects, watchRandomNumbers } from './side-effects.js';
import { ArgumentStandIn, VariableStandIn } from './stand-ins.js';
import {
  type Guard,
  Hole,
  neededOps,
  onArguments,
  onCaptured,
  onDraws,
  onVariables,
  rootsOf,
  type Source,
  type Trace,
  type TracedOp,
  type Value,
  varies,
} from './trace.js';
import { describe, isTensor, isVariable, substitute } from './tree.js';

/** The plan of a longer program would not stay in the cache. */
const mostOps = 1 << 14;
const mostUploadBytes = 16 << 20;
/** Uploads of up to this many values are stored once, however often they recur. */
const longestSharedUpload = 4;
const longestWaitMs = 5000;

const isInRandomOp = () =>
  /^(rand|truncatedNormal|multinomial)\w*__op$/.test(engine().state.activeScope?.name ?? '');

const drawsRandomNumbers = new Refusal('the function draws random numbers');
const usesAnotherBackend = forNow('the function uses a tensor of another backend');

const specOf = ({ shape, dtype }: TensorSpec): TensorSpec => ({ shape: [...shape], dtype });

export class Recorder implements Observer {
  readonly effects = new SideEffects();
  /** A jitted function that this one calls adds its own. */
  readonly guards: Guard[] = [];
  /** Whether an async function has reached its first `await`, so that other code may be running. */
  private isWaiting = false;
  private endWait?: () => void;

  private readonly startTime = Date.now();
  private firstTensorId = 0;
  private refusal: Refusal | null = null;
  private readonly values = new Map<Entry, Value>();
  private readonly ops: TracedOp[] = [];
  private readonly sharedUploads = new Map<string, Value>();
  private uploadBytes = 0;
  private kernelName = '';
  /** The captured values that the function's own code is known to have touched. */
  private readonly touched = new Set<Value>();
  private readonly args: ArgumentStandIn[] = [];
  private readonly standIns = new Map<Tensor, Tensor>();
  private readonly variables: VariableStandIn[] = [];
  private readonly knownVariables: Set<Variable>;
  /** Each variable's data when the function began to wait. */
  private dataBeforeWait: object[] = [];

  /** A pure function is known to draw nothing, and to hold no state in the tensors that it keeps. */
  constructor(
    private readonly context: Context,
    private readonly isPure: boolean,
  ) {
    this.knownVariables = new Set(Object.values(engine().registeredVariables));
    for (const variable of this.knownVariables) this.addVariable(variable);
  }

  /** Calls the function. `tensors` are those of `args`, and are all on this backend. */
  call(fn: (args: unknown[]) => unknown, args: unknown[], tensors: readonly Tensor[]): unknown {
    for (const [index, tensor] of tensors.entries()) this.addArgument(tensor, index);
    const view = viewOfArguments(args, this.standIns, () =>
      this.refuse(new Refusal('the function writes to an array or an object among its arguments')),
    );
    this.firstTensorId = nextTensorId();
    this.context.store.observer = this;
    const result = this.effects.watch(() => fn(view));
    this.dataBeforeWait = this.variables.map(({ variable }) => variable.dataId);
    return result;
  }

  /** Follows a `call` that returned a promise. */
  beginWait(): void {
    this.isWaiting = true;
    if (this.isPure) return;
    this.endWait = watchRandomNumbers(() => {
      // A random op uploads its draw, which counts only if the function goes on to use it.
      if (!isInRandomOp()) this.refuse(forNow('Math.random was called while the function waited'));
    });
  }

  /** One function is recorded at a time, so one that waits in vain or for long must make room. */
  get shouldGiveWay(): boolean {
    return this.isWaiting && (this.refusal !== null || Date.now() - this.startTime > longestWaitMs);
  }

  /** Must follow `call` in every case. It may be repeated. */
  end(): void {
    this.refuse(forNow('the function waited for too long while it was recorded'));
    const isCurrent = currentContext() === this.context;
    this.endWait?.();
    this.standIns.clear();
    for (const standIn of this.args.splice(0)) standIn.end();
    for (const standIn of this.variables.splice(0)) standIn.end(isCurrent);
    if (this.context.store.observer === this) this.context.store.observer = null;
  }

  private refuse(refusal: Refusal): void {
    this.refusal ??= refusal;
  }

  /** Whether the tensor was made during the call. */
  isNew({ id }: Tensor): boolean {
    return id > this.firstTensorId;
  }

  /** For the function's result. Throws a Refusal. */
  trace(result: unknown): Trace {
    if (this.refusal) throw this.refusal;
    const tensors: Tensor[] = [];
    const description = describe(result, tensors, 'a result');
    this.checkEffects(tensors);
    const results = tensors.map((tensor) => ({
      value: this.valueOfTensor(tensor),
      spec: specOf(tensor),
      isKept: tensor.kept && this.isNew(tensor),
    }));
    const assignments = this.assignments();
    const roots = rootsOf({ results, assignments });
    for (const { obstacle } of roots) if (obstacle) throw obstacle;
    const ops = neededOps(this.ops, roots);
    const used = new Set([...roots, ...ops.flatMap(({ inputs }) => inputs)]);
    const captured = [...this.values.values()].filter(({ source }) => source.kind === 'captured');
    const isOwn = (value: Value) => used.has(value) || this.touched.has(value);
    const variables = this.variables.filter(
      ({ entry, isAssigned }) => isAssigned || used.has(this.valueOf(entry)),
    );
    const holes = tensors.map((_, index) => new Hole(index));
    return {
      ops,
      description,
      template: substitute(result, tensors, holes),
      results,
      assignments,
      isAsync: this.isWaiting,
      captured: captured.filter(isOwn),
      perhapsCaptured: captured.filter((value) => !isOwn(value)),
      guards: [...this.guards, ...this.effects.guards, variablesGuard(variables)],
    };
  }

  entered(kernelName: string, inputs: object): void {
    if (this.refusal) return;
    this.kernelName = kernelName;
    if (kernelName === 'Draw') this.refuseOwn('the function draws on a canvas');
    for (const input of Object.values(inputs ?? {})) if (isTensor(input)) this.valueOfTensor(input);
  }

  /** Whether a kernel throws may depend on values, and a function that catches that branches on them. */
  failed(): void {
    this.refuse(forNow(`the function goes on after an error in ${this.kernelName}`));
  }

  ran(
    op: Op,
    inputSpecs: readonly TensorInfo[],
    entries: readonly Entry[],
    outputs: readonly TensorInfo[],
    params: readonly number[],
  ): void {
    if (this.ops.length >= mostOps) this.refuseOwn(`the function runs more than ${mostOps} ops`);
    if (this.refusal) return;
    const { kernelName } = this;
    const inputs = entries.map((entry) => this.valueOf(entry));
    const traced: TracedOp = {
      op,
      inputs,
      outputs: [],
      inputSpecs: inputSpecs.map(specOf),
      outputSpecs: outputs.map(specOf),
      params: [...params],
      kernelName,
    };
    let dependsOn = 0;
    let obstacle: Refusal | null = null;
    // Bad indices do reindex no harm, so its check alone can come after it has run.
    const checked = op === Op.reindex ? 0 : this.context.runtime.checkedInputs(op);
    for (const [index, input] of inputs.entries()) {
      dependsOn |= input.dependsOn;
      obstacle ??= input.obstacle;
      if (varies(input) && index < 32 && (checked >> index) & 1) {
        obstacle ??= new Refusal(`${kernelName} checks values that change from call to call`);
      }
    }
    for (const { dataId } of outputs) {
      traced.outputs.push(
        this.add(dataId as Entry, { kind: 'op', op: traced }, dependsOn, obstacle),
      );
    }
    this.ops.push(traced);
  }

  wrote(entry: Entry): void {
    if (this.refusal) return;
    if (this.effects.takeDropoutDraw()) {
      this.add(entry, { kind: 'draw' }, onDraws);
      return;
    }
    const obstacle = this.obstacleToUpload(entry);
    if (obstacle) {
      this.add(entry, { kind: 'unknown' }, 0, obstacle);
      return;
    }
    const { id, size, dtype } = entry;
    const values = this.context.runtime.read(id, 0, arrayLength(size, dtype), dtype as NumericType);
    const key = size <= longestSharedUpload ? `${dtype} ${new Uint8Array(values.buffer)}` : '';
    const value = this.sharedUploads.get(key) ?? this.addUpload(entry, values);
    this.values.set(entry, value);
    if (key) this.sharedUploads.set(key, value);
  }

  adopted(entry: Entry): void {
    this.add(entry, { kind: 'unknown' }, 0, usesAnotherBackend);
  }

  read(entry: Entry): void {
    if (this.refusal) return;
    const { dependsOn, obstacle } = this.valueOf(entry);
    const reads = (what: string) => `the function reads a value that depends on ${what}`;
    if (dependsOn & onArguments) this.refuse(new Refusal(reads('an argument')));
    else if (dependsOn & onVariables) this.refuseOwn(reads('a variable'));
    else if (dependsOn & onDraws) this.refuseOwn(reads('random numbers'));
    else if (obstacle) this.refuse(this.isWaiting ? forNow(obstacle.reason) : obstacle);
  }

  /** While the function waits, other code may be the cause. */
  private refuseOwn(reason: string): void {
    this.refuse(new Refusal(reason, !this.isWaiting));
  }

  private add(entry: Entry, source: Source, dependsOn: number, obstacle: Refusal | null = null) {
    const value: Value = { source, dtype: entry.dtype, size: entry.size, dependsOn, obstacle };
    this.values.set(entry, value);
    return value;
  }

  private addUpload(entry: Entry, values: TypedArray): Value {
    this.uploadBytes += values.byteLength;
    return this.add(entry, { kind: 'upload', values }, 0);
  }

  private addArgument(tensor: Tensor, index: number): void {
    if (isVariable(tensor)) return;
    const standIn = new ArgumentStandIn(this.context.store, tensor);
    this.args.push(standIn);
    this.add(standIn.entry, { kind: 'argument', index }, onArguments);
    this.standIns.set(tensor, standIn.tensor);
  }

  private addVariable(variable: Variable): void {
    const { store } = this.context;
    const { dataId } = variable;
    if (variable.dtype === 'string' || !store.find(dataId)) {
      // Nothing here sees the function use such a variable, so it has to stay as it is.
      const change = 'a variable of strings, or of another backend, has changed';
      this.guards.push(() => (variable.dataId === dataId ? null : change));
      return;
    }
    const standIn = new VariableStandIn(store, variable);
    this.variables.push(standIn);
    this.add(standIn.entry, { kind: 'variable', variable }, onVariables);
  }

  private valueOf(entry: Entry): Value {
    let value = this.values.get(entry);
    if (value === undefined) {
      const source: Source = { kind: 'captured', entry, tensors: new Set() };
      value = this.add(entry, source, onCaptured, obstacleToCapture(entry));
    }
    if (!this.isWaiting && value.source.kind === 'captured') this.touched.add(value);
    return value;
  }

  private valueOfTensor(tensor: Tensor): Value {
    const entry = this.context.store.find(tensor.dataId);
    if (entry === undefined) {
      const { dtype, size } = tensor;
      const source = { kind: 'unknown' } as const;
      return { source, dtype, size, dependsOn: 0, obstacle: usesAnotherBackend };
    }
    // Strings stay in JavaScript, where new ones can only come from constants or from a read.
    if (tensor.dtype === 'string' && this.isNew(tensor) && !this.values.has(entry)) {
      return this.add(entry, { kind: 'unknown' }, 0);
    }
    const value = this.valueOf(entry);
    if (value.source.kind === 'captured' && !this.isNew(tensor)) value.source.tensors.add(tensor);
    return value;
  }

  private obstacleToUpload({ size }: Entry): Refusal | null {
    if (isInRandomOp()) return drawsRandomNumbers;
    if (this.kernelName === 'FromPixels' && engine().state.kernelDepth > 0) {
      return new Refusal('the function takes pixels from an image, a canvas or a video');
    }
    if (this.uploadBytes + 4 * size <= mostUploadBytes) return null;
    return new Refusal(`the function uploads more than ${mostUploadBytes >> 20} MB`);
  }

  private checkEffects(results: readonly Tensor[]): void {
    const { effects } = this;
    if (effects.drewRandomNumber) throw drawsRandomNumbers;
    if (effects.readIterations) throw new Refusal("the function reads an optimiser's iterations");
    if (effects.missedOptimizer) {
      throw new Refusal(
        'an optimiser does not count its steps, or is of another copy of TensorFlow.js',
      );
    }
    if (currentContext() !== this.context) throw forNow('the function changes the backend');
    if (this.args.some(({ original }) => original.isDisposed)) {
      throw new Refusal('the function disposes an argument', !this.isWaiting);
    }
    const variables = Object.values(engine().registeredVariables);
    const isKnown = (variable: Variable) => this.knownVariables.has(variable);
    if (variables.length !== this.knownVariables.size || !variables.every(isKnown)) {
      throw forNow('the function makes or disposes a variable');
    }
    const isState = (tensor: Tensor) => !tensor.isDisposed && !results.includes(tensor);
    if (!this.isPure && effects.kept.some(isState)) {
      throw forNow('the function keeps a tensor for later, as an RNN with state or dropout does');
    }
  }

  private assignments(): Trace['assignments'] {
    return this.variables.flatMap(({ variable, isAssigned }, index) => {
      if (!isAssigned) return [];
      const entry = this.context.store.find(variable.dataId);
      if (entry === undefined) throw usesAnotherBackend;
      // Other code could have done that, and only the function's own code is watched for optimisers.
      if (variable.dataId !== this.dataBeforeWait[index]) {
        throw forNow('a variable was assigned while the function waited');
      }
      return [{ variable, value: this.valueOf(entry) }];
    });
  }
}

/** A recording must not build on values that a bad index has spoiled. */
function obstacleToCapture(entry: Entry): Refusal | null {
  try {
    verify(entry);
    return null;
  } catch (error) {
    return forNow((error as Error).message);
  }
}

function variablesGuard(standIns: readonly VariableStandIn[]): Guard {
  // On cpu and WebGL a cast may share its data, so the data's dtype can differ from the variable's.
  const states = standIns.map(({ variable, entry: { dtype } }) => {
    return { variable, trainable: variable.trainable, dtype };
  });
  return () => {
    const store = currentContext()?.store;
    for (const { variable, trainable, dtype } of states) {
      if (variable.trainable !== trainable) return 'a variable has been frozen or unfrozen';
      if (variable.isDisposed || store?.find(variable.dataId)?.dtype !== dtype) {
        return 'a variable has been disposed, or has moved to another backend';
      }
    }
    return null;
  };
}
