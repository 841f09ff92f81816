// Watches one call of a function, which runs as it always does, and makes a Trace of it.
import type { SumAttrs, Tensor, TensorInfo, TypedArray, Variable } from '@tensorflow/tfjs-core';
import { engine } from '@tensorflow/tfjs-core';
import { Op } from '../generated/ops.js';
import { neededOps } from '../runtime/program.js';
import { arrayLength, type NumericType, type TensorSpec } from '../runtime/tensor.js';
import type { Context } from '../tfjs/context.js';
import { printsPlans } from '../tfjs/flags.js';
import type { Observer } from '../tfjs/observer.js';
import type { Entry } from '../tfjs/store.js';
import { nextTensorId } from '../tfjs/variables.js';
import { currentContext, ownEntry } from './backend-state.js';
import { forNow, type Guard, Reason } from './reason.js';
import { drawsRandomNumbers, SideEffects } from './side-effects.js';
import type { State } from './snapshot.js';
import {
  areEqual,
  OutputSlot,
  on,
  rootsOf,
  type Source,
  type Trace,
  type TracedOp,
  type Value,
  varies,
} from './trace.js';
import { Description, isTensor, isVariable, substitute } from './tree.js';

/** The plan of a longer program would not stay in the cache. */
const mostOps = 1 << 14;
const mostUploadBytes = 16 << 20;
/** An upload of more values is data, which may be other data at the next call. */
const fewValues = 9;

const randomOps = /^(rand|truncatedNormal|multinomial)\w*__op$/;
/** Within these scopes, TensorFlow.js uploads values that it has made from shapes. */
const shapeScopes = /^(backward|(eye|rfft|hannWindow|hammingWindow)__op)$/;

const usesAnotherBackend = forNow('the function uses a tensor of another backend');
const uploadsData = forNow(
  `the function uploads more than ${fewValues} values: pass or capture a tensor, or use tf.fill`,
);

const specOf = ({ shape, dtype }: TensorSpec): TensorSpec => ({ shape: [...shape], dtype });
const allVariables = () => Object.values(engine().state.registeredVariables);

export class Recorder implements Observer {
  /** Whether a graph's asynchronous run has begun to wait, so that other code may be running. */
  isWaiting = false;
  /** Whether the code that is running now has a known state. */
  private isKnown: boolean;
  /** Whether it is a model's, whose guard stands for the weights that it reads. */
  private isInModel: boolean;
  private reason: Reason | null = null;
  private readonly effects = new SideEffects();
  private readonly guards: Guard[] = [];
  private readonly values = new Map<Entry, Value>();
  private readonly ops: TracedOp[] = [];
  private readonly draws: Value[] = [];
  private readonly capturedTensors = new Set<Tensor>();
  private readonly uploadedArrays: TypedArray[] = [];
  private readonly smallUploads = new Map<string, Value>();
  private uploadBytes = 0;
  private kernelName = '';
  private listeners: (() => void)[] = [];
  private firstTensorId = 0;
  /** The variables that the call can reach, and their entries before it. There may be thousands. */
  readonly variables: readonly Variable[];
  private readonly variableEntries: readonly (Entry | undefined)[];
  private readonly usedVariables = new Map<Variable, Value>();

  /** `args` are all on this backend. Without a `state`, the function may do anything. Throws a Reason. */
  constructor(
    private readonly context: Context,
    private readonly args: readonly Tensor[],
    private readonly state?: State,
  ) {
    if (state?.reason) throw forNow(state.reason);
    if (args.some((tensor) => state?.tensors.has(tensor) && !isVariable(tensor))) {
      throw forNow('an argument is also a weight of the model');
    }
    this.isKnown = this.isInModel = state !== undefined;
    if (state) this.guards.push(state.guard);
    if (state?.optimizer) this.effects.countStepsOf(state.optimizer);
    this.variables = state
      ? [...new Set([...state.tensors, ...args])].filter(isVariable)
      : allVariables();
    this.variableEntries = this.variables.map((variable) => this.entryOfVariable(variable));
    for (const [index, tensor] of args.entries()) {
      if (isVariable(tensor)) continue;
      this.add(ownEntry(context.store, tensor), { kind: 'argument', index }, on.arguments);
    }
  }

  /** `end` must follow in every case. */
  call(work: () => unknown): unknown {
    this.firstTensorId = nextTensorId();
    this.context.store.observer = this;
    if (this.state) this.listeners = this.listenForNames(this.state);
    return this.effects.watch(work, this.isKnown);
  }

  end(): void {
    this.context.store.observer = null;
    for (const end of this.listeners) end();
  }

  /** Runs a jitted model's call as a part of this one. */
  include(work: () => unknown, args: readonly Tensor[], state: State): unknown {
    const { isKnown, isInModel, effects } = this;
    const keptCount = effects.kept.length;
    for (const tensor of args) this.valueOfTensor(tensor);
    this.guards.push(state.guard);
    this.isKnown = state.reason === null;
    this.isInModel = true;
    const listeners = this.listenForNames(state);
    try {
      return work();
    } finally {
      if (this.isKnown) effects.kept.length = keptCount;
      for (const end of listeners) end();
      this.isKnown = isKnown;
      this.isInModel = isInModel;
    }
  }

  /** For the function's result. Throws a Reason. */
  trace(result: unknown): Trace {
    if (this.reason) throw this.reason;
    const { key, tensors } = new Description(result, 'a result');
    const steps = this.effects.steps();
    this.checkEffects(tensors);
    const results = tensors.map((tensor) => {
      return { value: this.valueOfTensor(tensor), spec: specOf(tensor), isKept: tensor.kept };
    });
    const assignments = this.assignments();
    const roots = rootsOf({ results, assignments });
    for (const { reason } of roots) if (reason) throw reason;
    const ops = neededOps(this.ops, roots);
    // While a graph waits, other code touches tensors too.
    const touched = this.isWaiting
      ? [...roots, ...ops.flatMap(({ inputs }) => inputs)]
      : [...this.values.values()];
    const entries = touched.flatMap(({ source }) =>
      source.kind === 'captured' ? source.entry : [],
    );
    const capturedEntries = new Set(entries);
    const capturedTensors = new Set(this.isWaiting ? this.state?.tensors : this.capturedTensors);
    const slots = tensors.map((_, index) => new OutputSlot(index));
    return {
      ops,
      resultKey: key,
      template: substitute(result, tensors, slots),
      results,
      assignments,
      draws: this.draws,
      steps,
      capturedEntries,
      capturedTensors,
      uploadedArrays: this.uploadedArrays,
      guards: [
        ...this.guards,
        ...this.effects.guards,
        capturedGuard([...capturedEntries], [...capturedTensors]),
        variablesGuard(this.usedVariables),
      ],
    };
  }

  entered(kernelName: string, inputs: object, attrs: object): void {
    if (this.reason) return;
    this.kernelName = kernelName;
    this.effects.beforeKernel();
    if (kernelName === 'Draw') this.refuse('the function draws on a canvas');
    if (kernelName === 'Sum') this.acceptFirstState((inputs as { x: Tensor }).x, attrs as SumAttrs);
    for (const input of Object.values(inputs ?? {})) if (isTensor(input)) this.valueOfTensor(input);
  }

  left(hasFailed: boolean): void {
    // Whether a kernel throws may depend on values, and a function that catches that branches on them.
    if (hasFailed)
      this.reason ??= forNow(`the function goes on after an error in ${this.kernelName}`);
    this.kernelName = '';
  }

  ran(
    op: Op,
    inputSpecs: readonly TensorInfo[],
    entries: readonly Entry[],
    outputSpecs: readonly TensorInfo[],
    params: readonly number[],
  ): void {
    if (this.ops.length >= mostOps)
      this.reason ??= new Reason(`the function runs more than ${mostOps} ops`);
    if (this.reason) return;
    const { kernelName } = this;
    const inputs = entries.map((entry) => this.valueOf(entry));
    let dependsOn = 0;
    let reason: Reason | null = null;
    // A replay makes the check of a reindex, and no other.
    const checked = op === Op.reindex ? 0 : this.context.runtime.checkedInputs(op);
    for (const [index, input] of inputs.entries()) {
      dependsOn |= input.dependsOn;
      reason ??= input.reason;
      if (varies(input) && index < 32 && (checked >> index) & 1) {
        reason ??= new Reason(`${kernelName} checks values that change from call to call`);
      }
    }
    this.ops.push({
      op,
      inputs,
      outputs: outputSpecs.map(({ dataId }) =>
        this.add(dataId as Entry, { kind: 'op' }, dependsOn, reason),
      ),
      inputSpecs: inputSpecs.map(specOf),
      outputSpecs: outputSpecs.map(specOf),
      params: [...params],
      kernelName,
    });
  }

  wrote(entry: Entry, given: TypedArray | null): void {
    if (this.reason) return;
    if (this.effects.takeDropoutDraw()) {
      this.draws.push(this.add(entry, { kind: 'draw' }, on.draws));
      return;
    }
    const reason = this.whyUploadVaries(entry);
    if (reason) {
      this.add(entry, { kind: 'unknown' }, 0, reason);
      return;
    }
    const { id, size, dtype } = entry;
    const values = this.context.runtime.read(id, 0, arrayLength(size, dtype), dtype as NumericType);
    const isOwn = !this.isKnown && this.kernelName === '';
    if (isOwn && ArrayBuffer.isView(given)) this.uploadedArrays.push(given);
    if (size <= fewValues) {
      // Stored once, however often it recurs.
      const key = `${dtype} ${new Uint8Array(values.buffer)}`;
      const value = this.smallUploads.get(key) ?? this.add(entry, { kind: 'upload', values }, 0);
      this.smallUploads.set(key, value);
      this.values.set(entry, value);
      return;
    }
    const isData = isOwn && !engine().state.scopeStack.some(({ name }) => shapeScopes.test(name));
    this.uploadBytes += values.byteLength;
    this.add(entry, { kind: 'upload', values }, 0, isData ? uploadsData : null);
  }

  adopted(entry: Entry): void {
    this.add(entry, { kind: 'unknown' }, 0, usesAnotherBackend);
  }

  read(entry: Entry): void {
    if (this.reason) return;
    const { dependsOn, reason } = this.valueOf(entry);
    const reads = (what: string) => `the function reads a value that depends on ${what}`;
    if (dependsOn & on.arguments) this.reason = new Reason(reads('an argument'));
    else if (dependsOn & on.variables) this.refuse(reads('a variable'));
    else if (dependsOn & on.draws) this.refuse(reads('random numbers'));
    else if (reason) this.refuse(reason.text, reason.isFinal);
    else if (dependsOn & on.captured && !this.isInModel) {
      this.refuse(
        `${reads('a captured tensor')}: pass the number, or give a GraphModel to jit too`,
      );
    }
  }

  private listenForNames(state: State): (() => void)[] {
    const { ops } = this;
    let next = ops.length;
    if (printsPlans() !== 'times') return [];
    return state.listenForNames((label) => {
      for (; next < ops.length; next++) ops[next] = { ...ops[next], label };
    });
  }

  /** While a graph waits, other code may be the cause. */
  private refuse(text: string, isFinal = true): void {
    this.reason ??= new Reason(text, isFinal && !this.isWaiting);
  }

  private add(entry: Entry, source: Source, dependsOn: number, reason: Reason | null = null) {
    const value: Value = { source, dtype: entry.dtype, size: entry.size, dependsOn, reason };
    this.values.set(entry, value);
    return value;
  }

  private isNew({ id }: Tensor): boolean {
    return id > this.firstTensorId;
  }

  private entryOfVariable(variable: Variable): Entry | undefined {
    const { store } = this.context;
    const { dataId, dtype } = variable;
    if (dtype !== 'string' && store.find(dataId)) return ownEntry(store, variable);
    // Nothing here sees the function use such a variable, so it has to stay as it is.
    const change = 'a variable of strings, or of another backend, has changed';
    this.guards.push(() => (variable.dataId === dataId ? null : change));
    return undefined;
  }

  private valueOf(entry: Entry): Value {
    const known = this.values.get(entry);
    if (known) return known;
    const variable = this.variables[this.variableEntries.indexOf(entry)];
    if (!variable) return this.add(entry, { kind: 'captured', entry }, on.captured);
    const value = this.add(entry, { kind: 'variable', variable }, on.variables);
    this.usedVariables.set(variable, value);
    return value;
  }

  private valueOfTensor(tensor: Tensor): Value {
    const entry = this.context.store.find(tensor.dataId);
    const { dtype, size } = tensor;
    if (entry === undefined) {
      return { source: { kind: 'unknown' }, dtype, size, dependsOn: 0, reason: usesAnotherBackend };
    }
    // Strings stay in JavaScript, where new ones can only come from constants or from a read.
    if (dtype === 'string' && this.isNew(tensor) && !this.values.has(entry)) {
      return this.add(entry, { kind: 'unknown' }, 0);
    }
    const value = this.valueOf(entry);
    if (value.source.kind === 'captured' && !this.isNew(tensor)) this.capturedTensors.add(tensor);
    return value;
  }

  private whyUploadVaries({ size, dtype }: Entry): Reason | null {
    if (randomOps.test(engine().state.activeScope?.name ?? '')) return drawsRandomNumbers;
    if (dtype === 'uint8') {
      return new Reason('the function takes pixels from an image, a canvas or a video');
    }
    if (this.uploadBytes + 4 * size <= mostUploadBytes) return null;
    return new Reason(
      `the function uploads more than ${mostUploadBytes >> 20} MB`,
      !this.isWaiting,
    );
  }

  /** An RNN of tfjs-layers makes its first state by summing zeros over time and features. */
  private acceptFirstState(x: Tensor, { axis }: SumAttrs): void {
    const value = this.valueOfTensor(x);
    const { source, reason } = value;
    if (reason !== uploadsData || source.kind !== 'upload' || `${axis}` !== '1,2') return;
    if (source.values.every((number) => number === 0)) value.reason = null;
  }

  private checkEffects(results: readonly Tensor[]): void {
    if (currentContext() !== this.context) throw forNow('the function changes the backend');
    if (this.args.some(({ isDisposed }) => isDisposed)) {
      throw new Reason('the function disposes an argument');
    }
    if (this.state) return;
    if (!areEqual(allVariables(), this.variables)) {
      throw forNow('the function makes or disposes a variable');
    }
    if (this.effects.kept.some((tensor) => !tensor.isDisposed && !results.includes(tensor))) {
      throw forNow('the function keeps a tensor for later, as an RNN with state or dropout does');
    }
  }

  private assignments(): Trace['assignments'] {
    return this.variables.flatMap((variable, index) => {
      const before = this.variableEntries[index];
      const entry = this.context.store.find(variable.dataId);
      if (entry === before || before === undefined) return [];
      if (entry === undefined) throw usesAnotherBackend;
      if (this.isWaiting) throw forNow('a variable was assigned while the graph waited');
      const value = this.valueOf(entry);
      if (!this.usedVariables.has(variable)) this.usedVariables.set(variable, value);
      return [{ variable, value }];
    });
  }
}

/** A disposed tensor's data lives on if a clone shares it, and a live one's may move. */
const capturedGuard =
  (entries: readonly Entry[], tensors: readonly Tensor[]): Guard =>
  () =>
    entries.some(({ token }) => token === null) || tensors.some(({ isDisposed }) => isDisposed)
      ? 'a tensor that the function captured has been disposed'
      : null;

function variablesGuard(used: ReadonlyMap<Variable, Value>): Guard {
  // On cpu and WebGL a cast may share its data, so the data's dtype can differ from the variable's.
  const states = [...used].map(([variable, { dtype }]) => {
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
