// The recordings of one backend. They are bounded together, so a function that is dropped without
// `disposeRecordings` costs memory only until newer recordings push its own out.

import type { IndexCheck } from '../runtime/index-check.js';
import type { Context } from '../tfjs/context.js';
import type { Entry } from '../tfjs/store.js';
import type { Recording } from './recording.js';

const mostRecordings = 256;
const mostBytes = 64 << 20;

const shelves = new WeakMap<Context, Shelf>();

export class Shelf {
  /** The least recently used comes first. */
  private readonly recordings = new Set<Recording>();
  private bytes = 0;
  private readonly openChecks = new Set<IndexCheck>();

  private constructor(private readonly context: Context) {}

  static of(context: Context): Shelf {
    const shelf = shelves.get(context) ?? new Shelf(context);
    shelves.set(context, shelf);
    return shelf;
  }

  has(recording: Recording): boolean {
    return this.recordings.has(recording);
  }

  add(recording: Recording): void {
    this.recordings.add(recording);
    this.bytes += recording.bytes;
    for (const oldest of this.recordings) {
      if (this.recordings.size <= mostRecordings && this.bytes <= mostBytes) break;
      this.remove(oldest);
    }
  }

  remove(recording: Recording): void {
    if (!this.recordings.delete(recording)) return;
    this.bytes -= recording.bytes;
    for (const id of recording.ownedIds) this.context.runtime.release(id);
    this.settleChecks();
  }

  replay(recording: Recording, args: readonly Entry[]): unknown {
    this.recordings.delete(recording);
    this.recordings.add(recording);
    this.settleChecks();
    return recording.replay(this.context, args, this.openChecks);
  }

  /** Frees the indices of results that nobody has read. */
  private settleChecks(): void {
    for (const check of this.openChecks) {
      if (!check.mustWait) check.settle();
      if (check.isSettled) this.openChecks.delete(check);
    }
  }
}
