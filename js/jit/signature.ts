// What is known about the calls of a function that have one key.
import type { Tensor } from '@tensorflow/tfjs-core';
import type { Context } from '../tfjs/context.js';
import { runningContexts } from './backend-state.js';
import { firstChange, forNow, type Guard, Reason } from './reason.js';
import { Recording } from './recording.js';
import { RecordingCache } from './recording-cache.js';
import { areEqual, fingerprint, type Trace } from './trace.js';

/** What a later trace is compared with. */
interface Draft extends Pick<Trace, 'guards' | 'capturedEntries' | 'uploadedArrays'> {
  readonly fingerprint: readonly unknown[];
  /** The objects among the arguments that were the same at each of the calls. */
  readonly pinned: readonly (object | null)[];
}

export class Signature {
  calls = 0;
  /** Why its latest recording failed or was dropped. */
  reason: Reason | null = null;
  recording: Recording | null = null;
  guards: readonly Guard[] = [];
  /** Those of its latest trace. */
  capturedTensors: ReadonlySet<Tensor> = new Set();
  private draft: Draft | null = null;
  private hasCapturedOthers = false;

  /**
   * A function that always got the same object may also have captured it, or compared it with
   * another. Its recording holds for that object alone, until a trace with another one agrees.
   */
  suits(objects: readonly object[]): boolean {
    return this.draft?.pinned.every((pin, index) => pin === null || pin === objects[index]) ?? true;
  }

  /** Makes a recording of known code at once, and of any other once two traces agree. */
  learn(context: Context, trace: Trace, objects: readonly object[], isKnown: boolean): void {
    this.dropRecording();
    const ownChange = firstChange(trace.guards);
    if (ownChange !== null) throw forNow(ownChange);
    this.capturedTensors = trace.capturedTensors;
    const guards = isKnown ? trace.guards : this.confirm(trace, objects);
    if (guards === null) return;
    this.recording = new Recording(context, trace);
    this.guards = guards;
    const { program, bytes } = this.recording.compiled;
    RecordingCache.of(context).add(program, bytes);
  }

  dropRecording(): void {
    const program = this.recording?.compiled.program;
    if (program)
      for (const context of runningContexts()) RecordingCache.of(context).remove(program);
    this.recording = null;
    this.guards = [];
  }

  /** Returns the guards of a trace that may be replayed, or null if it takes another to tell. */
  private confirm(trace: Trace, objects: readonly object[]): Guard[] | null {
    const { draft } = this;
    const { guards, capturedEntries, uploadedArrays } = trace;
    const next = { guards, capturedEntries, uploadedArrays, fingerprint: fingerprint(trace) };
    this.draft = { ...next, pinned: objects };
    if (draft === null || firstChange(draft.guards) !== null) return null;
    if (!areEqual([...draft.capturedEntries], [...capturedEntries])) {
      // A first call may have made the tensors that the later ones capture.
      const isFinal = this.hasCapturedOthers;
      this.hasCapturedOthers = true;
      throw new Reason('the function captures other tensors from call to call', isFinal);
    }
    if (!areEqual(draft.fingerprint, next.fingerprint)) {
      throw new Reason('two calls with the same arguments uploaded other values or ran other ops');
    }
    const pinned = draft.pinned.map((pin, index) => (pin === objects[index] ? pin : null));
    const buffers = new Set(draft.uploadedArrays.map(({ buffer }) => buffer));
    const refillGuards = uploadedArrays
      .filter(({ buffer }) => buffers.has(buffer))
      .map((array) => {
        const values = array.slice();
        return () =>
          areEqual(array, values) ? null : 'an array that the function uploads has changed';
      });
    const all = [...guards, ...refillGuards];
    this.draft = { ...next, guards: all, pinned };
    return all;
  }
}
