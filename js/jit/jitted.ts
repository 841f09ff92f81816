// Decides for each call of a function whether to replay it, to record it or just to run it.
import type { Tensor } from '@tensorflow/tfjs-core';
import type { Context } from '../tfjs/context.js';
import {
  currentContext,
  nextTensorId,
  runningContexts,
  whyOpsAreWatched,
} from './backend-state.js';
import { Recorder } from './recorder.js';
import { Recording } from './recording.js';
import { forNow, Refusal } from './refusal.js';
import { Shelf } from './shelf.js';
import {
  capturedGuard,
  capturesTheSame,
  computesTheSame,
  entryOf,
  firstChange,
  type Guard,
  type Trace,
} from './trace.js';
import { describe, isVariable, substitute } from './tree.js';

const mostSignatures = 32;
/** After this many recordings without a replay, only a signature that recurs is recorded. */
const mostFruitlessRecordings = 8;
/** After these many failures in a row, each further one doubles the pause before the next try. */
const freeFailures = 3;
const longestPause = 1024;

/** Why the latest call of a function, or of any method of a model, was not replayed. */
export interface Status {
  reason: string | null;
}

export interface Settings {
  readonly status: Status;
  /** Its value joins each recording's key. */
  readonly variant?: () => string | number;
  /** Called at each recording, for state that the function depends on and that ops do not show. */
  readonly guard?: () => Guard;
  /** Whether the function is known to have no state of its own, so that one recording is enough. */
  readonly isPure?: boolean;
}

/** All that is known about the calls with one key. */
class Signature {
  calls = 0;
  failures = 0;
  /** The first call that may be recorded. */
  nextTry = 0;
  reason = '';
  /** A trace that waits for a second one to confirm it. */
  draft: { trace: Trace; guards: Guard[] } | null = null;
  recording: Recording | null = null;

  fail({ reason, isFinal }: Refusal): void {
    this.reason = reason;
    const excess = ++this.failures - freeFailures;
    const pause = excess > 0 ? Math.min(2 ** excess, longestPause) : 0;
    this.nextTry = isFinal ? Infinity : this.calls + pause;
  }
}

const isPromise = (value: unknown): value is Promise<unknown> =>
  typeof (value as Promise<unknown> | null)?.then === 'function';

/** A replay makes new tensors, so the other calls do too: the caller may always dispose them. */
function withNewTensors(result: unknown, isNew: (tensor: Tensor) => boolean): unknown {
  const tensors: Tensor[] = [];
  try {
    describe(result, tensors, '');
  } catch {
    return result;
  }
  const needsNoCopy = (tensor: Tensor) => isNew(tensor) && !isVariable(tensor);
  if (tensors.every(needsNoCopy)) return result;
  const copies = tensors.map((tensor) => (needsNoCopy(tensor) ? tensor : tensor.clone()));
  return substitute(result, tensors, copies);
}

export class Jitted {
  /** Whether a recording has failed for a reason that will not go away. */
  hasGivenUp = false;
  /** The least recently used comes first. */
  private readonly signatures = new Map<string, Signature>();
  private fruitlessRecordings = 0;

  constructor(private readonly settings: Settings) {}

  /** `fn` must do the same for the same `args` at every call. */
  call(fn: (args: unknown[]) => unknown, args: unknown[]): unknown {
    const context = currentContext();
    const hindrance = context ? this.hindrance(context) : 'another backend is in use';
    if (!context || hindrance) return this.runPlainly(fn, args, hindrance);

    const tensors: Tensor[] = [];
    let key: string;
    try {
      key = describe(args, tensors, 'an argument');
    } catch (refusal) {
      if (!(refusal instanceof Refusal)) throw refusal;
      return this.runPlainly(fn, args, refusal.reason);
    }
    const entries = tensors.map(({ dataId }) => context.store.get(dataId));
    // Data from cpu or WebGL may have a narrower dtype than its tensor.
    for (const { dtype } of entries) key += dtype[0];
    const signature = this.signatureFor(`${key} ${this.settings.variant?.()}`);

    const shelf = Shelf.of(context);
    const recording = this.validRecording(signature, shelf);
    if (recording) {
      this.settings.status.reason = null;
      this.fruitlessRecordings = signature.failures = 0;
      if (!recording.isAsync) return shelf.replay(recording, entries);
      return new Promise((resolve) => resolve(shelf.replay(recording, entries)));
    }
    if (signature.calls === 1 && this.fruitlessRecordings >= mostFruitlessRecordings) {
      return this.runPlainly(fn, args, 'the shapes or the plain arguments keep changing');
    }
    if (signature.calls < signature.nextTry) return this.runPlainly(fn, args, signature.reason);
    return this.record(context, signature, fn, args, tensors);
  }

  dispose(): void {
    for (const signature of this.signatures.values()) this.drop(signature);
    this.signatures.clear();
    this.fruitlessRecordings = 0;
  }

  private hindrance({ store }: Context): string | null {
    const recorder = store.observer as Recorder | null;
    if (recorder?.shouldGiveWay) {
      recorder.end();
    } else if (recorder) {
      // If this call is part of that function, its recording depends on the same state.
      recorder.guards.push(...this.ownGuards(), this.variantGuard());
      return 'another function is being recorded';
    }
    return whyOpsAreWatched();
  }

  private ownGuards(): Guard[] {
    return this.settings.guard ? [this.settings.guard()] : [];
  }

  private variantGuard(): Guard {
    const { variant } = this.settings;
    const value = variant?.();
    return () => (variant?.() === value ? null : 'a model has changed its precision');
  }

  private signatureFor(key: string): Signature {
    const { signatures } = this;
    const signature = signatures.get(key) ?? new Signature();
    signatures.delete(key);
    signatures.set(key, signature);
    if (signatures.size > mostSignatures) {
      const [[oldestKey, oldest]] = signatures;
      this.drop(oldest);
      signatures.delete(oldestKey);
    }
    signature.calls++;
    return signature;
  }

  private drop(signature: Signature): void {
    const { recording } = signature;
    if (recording) for (const context of runningContexts()) Shelf.of(context).remove(recording);
    signature.recording = null;
    // A recording of it may be under way, whose result nobody would dispose.
    signature.nextTry = Infinity;
  }

  private validRecording(signature: Signature, shelf: Shelf): Recording | null {
    const { recording } = signature;
    if (recording === null) return null;
    const change = shelf.has(recording) ? firstChange(recording.guards) : 'its recording is gone';
    if (change === null) return recording;
    this.drop(signature);
    signature.fail(forNow(change));
    return null;
  }

  private runPlainly(fn: (args: unknown[]) => unknown, args: unknown[], reason: string | null) {
    this.settings.status.reason = reason;
    const firstId = nextTensorId();
    const finish = (result: unknown) => withNewTensors(result, ({ id }) => id > firstId);
    const result = fn(args);
    return isPromise(result) ? result.then(finish) : finish(result);
  }

  private record(
    context: Context,
    signature: Signature,
    fn: (args: unknown[]) => unknown,
    args: unknown[],
    tensors: readonly Tensor[],
  ): unknown {
    this.fruitlessRecordings++;
    const recorder = new Recorder(context, this.settings.isPure ?? false);
    recorder.guards.push(...this.ownGuards());
    const finish = (given: unknown) => {
      try {
        const result = withNewTensors(given, (tensor) => recorder.isNew(tensor));
        this.conclude(context, signature, recorder, result);
        return result;
      } finally {
        recorder.end();
      }
    };
    const fail = (error: unknown) => {
      recorder.end();
      this.settings.status.reason = 'the function threw an error';
      throw error;
    };
    let result: unknown;
    try {
      result = recorder.call(fn, args, tensors);
    } catch (error) {
      fail(error);
    }
    if (!isPromise(result)) return finish(result);
    recorder.beginWait();
    return result.then(finish, fail);
  }

  private conclude(context: Context, signature: Signature, recorder: Recorder, result: unknown) {
    const { status } = this.settings;
    status.reason = 'this call was recorded';
    if (signature.nextTry === Infinity) return;
    try {
      const trace = recorder.trace(result);
      const guards = this.confirm(signature, trace);
      if (guards === null) return;
      signature.recording = new Recording(context, trace, guards, recorder.effects.steps);
      Shelf.of(context).add(signature.recording);
    } catch (error) {
      // Anything else is a lack of memory for the recording, which is no reason to fail the call.
      const refusal = error instanceof Refusal ? error : forNow((error as Error).message);
      signature.fail(refusal);
      status.reason = refusal.reason;
      this.hasGivenUp ||= refusal.isFinal;
    }
  }

  /** Returns the guards of a trace that may be replayed, or null if it takes another to tell. */
  private confirm(signature: Signature, trace: Trace): Guard[] | null {
    const { draft } = signature;
    signature.draft = null;
    const guards = [...trace.guards, capturedGuard(trace.captured)];
    const ownChange = firstChange(guards);
    if (ownChange !== null) throw forNow(ownChange);
    if (this.settings.isPure) return guards;

    const change = draft && firstChange(draft.guards);
    if (draft && change === null && capturesTheSame(draft.trace, trace)) {
      if (!computesTheSame(draft.trace, trace)) {
        throw new Refusal(
          'two calls with the same arguments uploaded other values or ran other ops',
        );
      }
      const earlier = new Set(draft.trace.perhapsCaptured.map(entryOf));
      const again = trace.perhapsCaptured.filter((value) => earlier.has(entryOf(value)));
      return [...guards, capturedGuard(again)];
    }
    signature.draft = { trace, guards };
    if (!draft) return null;
    if (change !== null) throw forNow(change);
    // A first call may have made the tensors that the later ones capture.
    const isFinal = signature.failures > 0;
    if (isFinal) signature.draft = null;
    throw new Refusal('the function captures other tensors from call to call', isFinal);
  }
}
