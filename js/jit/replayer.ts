// Decides for each call of a function whether to replay it, to record it or to run it plainly.
import type { Tensor } from '@tensorflow/tfjs-core';
import type { Context } from '../tfjs/context.js';
import { printsPlans } from '../tfjs/flags.js';
import { nextTensorId } from '../tfjs/variables.js';
import { currentContext, whyCallsRunPlainly } from './backend-state.js';
import { firstChange, forNow, Reason } from './reason.js';
import { Recorder } from './recorder.js';
import type { Recording } from './recording.js';
import { RecordingCache } from './recording-cache.js';
import { Signature } from './signature.js';
import type { State } from './snapshot.js';
import { areEqual } from './trace.js';
import { Description, isVariable, substitute, tensorsIn } from './tree.js';

const mostSignatures = 32;
/**
 * A recorded call is slower than a plain one, so recordings that are not replayed must stay rare.
 * Each spends one unit of a budget, and more among thousands of variables. Other calls fill it again.
 */
const budget = { most: 32, fromReplay: 1 / 8, fromPlainCall: 1 / 64, forEviction: 16 };

/** What the replayers of a function, or of all methods of a model, share. */
export interface Owner {
  /** Why the latest call was not replayed. */
  reason: string | null;
  /** Its value joins each recording's key. */
  readonly variant?: () => number;
}

const isPromise = (value: unknown): value is Promise<unknown> =>
  typeof (value as Promise<unknown> | null)?.then === 'function';

/** Any other error is a lack of memory, or a fault that the plain call will report. */
const asReason = (error: unknown) =>
  error instanceof Reason ? error : forNow((error as Error).message);

/** A replay makes new tensors, so the other calls do too: the caller may always dispose them. */
function withNewTensors(result: unknown, lastOldId: number): unknown {
  let tensors: Tensor[];
  try {
    tensors = new Description(result, '').tensors;
  } catch {
    return result;
  }
  const isNew = (tensor: Tensor) => tensor.id > lastOldId && !isVariable(tensor);
  if (tensors.every(isNew)) return result;
  const copies = tensors.map((tensor) => (isNew(tensor) ? tensor : tensor.clone()));
  return substitute(result, tensors, copies);
}

function run(work: () => unknown): unknown {
  const lastOldId = nextTensorId();
  const finish = (result: unknown) => withNewTensors(result, lastOldId);
  const result = work();
  return isPromise(result) ? result.then(finish) : finish(result);
}

export class Replayer {
  /** Whether a recording has failed for a reason that will not go away. */
  hasGivenUp = false;
  /** The least recently used comes first. */
  private readonly signatures = new Map<string, Signature>();
  private budget = budget.most;
  /** For a new key that the budget leaves unrecorded. */
  private usualReason = 'the function threw an error';

  /** `takeState` is for the code of TensorFlow.js. Any other function is promised to be pure. */
  constructor(
    private readonly owner: Owner,
    private readonly takeState?: () => State,
  ) {}

  /** `work` calls the function on `args`. */
  call(work: () => unknown, args: unknown): unknown {
    const context = currentContext();
    const outer = context?.store.observer as Recorder | null | undefined;
    if (outer && !outer.isWaiting) return this.runWithin(outer, work, args);
    const reason = whyCallsRunPlainly();
    if (!context || reason) return this.runPlainly(work, reason);

    let given: Description;
    try {
      given = new Description(args, 'an argument');
    } catch (error) {
      return this.runPlainly(work, asReason(error).text);
    }
    const entries = given.tensors.map(({ dataId }) => context.store.get(dataId));
    // Data from cpu or WebGL may have a narrower dtype than its tensor.
    const dtypes = entries.reduce((text, { dtype }) => text + dtype[0], '');
    // Only the recordings for timed plans hold names, as those would keep models from sharing plans.
    const variant = `${this.owner.variant?.()} ${printsPlans() === 'times'}`;
    const signature = this.signatureFor(`${given.key}${dtypes} ${variant}`);
    const recording = this.validRecording(context, signature);
    if (given.tensors.some((tensor) => signature.capturedTensors.has(tensor))) {
      return this.runPlainly(work, 'the function also captures one of its arguments');
    }
    if (recording && signature.suits(given.objects)) {
      this.owner.reason = null;
      this.earn(budget.fromReplay);
      return recording.replay(context, entries);
    }
    if (outer) return this.runPlainly(work, 'another function is being recorded');
    // The last half of the budget is for keys that recur.
    if (signature.reason?.isFinal || this.budget < (signature.calls > 1 ? 1 : budget.most / 2)) {
      this.earn(budget.fromPlainCall);
      return this.runPlainly(work, signature.reason?.text ?? this.usualReason);
    }
    this.budget--;
    return this.record(context, signature, work, args, given);
  }

  dispose(): void {
    for (const signature of this.signatures.values()) this.drop(signature);
    this.signatures.clear();
    this.budget = budget.most;
  }

  private earn(units: number): void {
    this.budget = Math.min(this.budget + units, budget.most);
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
    signature.dropRecording();
    // A graph's recording may be under way, whose result nobody would dispose.
    signature.reason = new Reason('its recordings have been disposed');
  }

  private validRecording(context: Context, signature: Signature): Recording | null {
    const { recording } = signature;
    if (recording === null) return null;
    const isCached = RecordingCache.of(context).use(recording.compiled.program);
    const change = isCached ? firstChange(signature.guards) : 'other recordings have pushed it out';
    if (change === null) return recording;
    if (!isCached && this.budget > 0) this.budget = Math.max(this.budget - budget.forEviction, 0);
    signature.dropRecording();
    signature.reason = forNow(change);
    return null;
  }

  private runPlainly(work: () => unknown, reason: string | null): unknown {
    this.owner.reason = reason;
    return run(work);
  }

  /** The call becomes a part of the outer function's recording, which depends on the same state. */
  private runWithin(outer: Recorder, work: () => unknown, args: unknown): unknown {
    const state = this.takeState?.();
    const part = state ? () => outer.include(work, tensorsIn(args), state) : work;
    return this.runPlainly(part, 'another function is being recorded');
  }

  private record(
    context: Context,
    signature: Signature,
    work: () => unknown,
    args: unknown,
    given: Description,
  ): unknown {
    let recorder: Recorder;
    try {
      recorder = new Recorder(context, given.tensors, this.takeState?.());
    } catch (error) {
      return this.runPlainly(work, this.fail(signature, error));
    }
    this.budget -= recorder.variables.length >> 10;
    const conclude = (result: unknown) => {
      recorder.end();
      this.owner.reason = 'this call was recorded';
      this.usualReason = 'the shapes or the plain arguments keep changing';
      try {
        if (isPromise(result)) throw new Reason('the function is async');
        const trace = recorder.trace(result);
        const after = new Description(args, 'an argument');
        if (after.key !== given.key || !areEqual(after.objects, given.objects)) {
          throw new Reason('the function writes to an array or an object among its arguments');
        }
        if (signature.reason?.isFinal) return result;
        signature.learn(context, trace, given.objects, this.takeState !== undefined);
      } catch (error) {
        this.owner.reason = this.fail(signature, error);
      }
      return result;
    };
    const abort = (error: unknown) => {
      recorder.end();
      this.owner.reason = 'the function threw an error';
      throw error;
    };
    let result: unknown;
    try {
      result = recorder.call(() => run(work));
    } catch (error) {
      abort(error);
    }
    // Only a graph is recorded across its waits, as its ops can be told from those of other code.
    if (!isPromise(result) || !this.takeState) return conclude(result);
    recorder.isWaiting = true;
    return result.then(conclude, abort);
  }

  private fail(signature: Signature, error: unknown): string {
    signature.reason = asReason(error);
    this.hasGivenUp ||= signature.reason.isFinal;
    this.usualReason = signature.reason.text;
    return this.usualReason;
  }
}
