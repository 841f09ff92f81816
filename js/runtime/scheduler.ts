import { Statistic } from '../generated/backend.js';
import { afterTurn, afterTurnUnlessDone, now } from '../loader/host.js';
import type { Runtime } from './runtime.js';

/** A quarter of a frame, as a model's own JavaScript may run between two slices. */
const sliceMs = 4;
/** A read's first slice follows the calls of its ops, and shrinks to keep the two within this. */
const callsAndSliceMs = 10;
const shortestSliceMs = 1;
/** Wasm returns after this much estimated work, about a quarter of a millisecond. */
const cyclesPerCall = 1 << 19;
/** A loop that yields and never reads may be this many turns ahead of its work. */
const mostTurnsAhead = 3;

/** What the scheduler asks of the way in that it serves. */
export interface YieldPolicy {
  /** Whether work runs in slices at all. */
  isEnabled(): boolean;
  /** Whether other code may run before the read that is starting now has ended. */
  mayYield(): boolean;
}

interface Callback {
  run?: () => void;
}

// A closure that a method made would hold the scheduler.
const runnerOf = (callback: Callback) => () => callback.run?.();

/**
 * Runs pending work in slices, with turns of the event loop between them. Wasm decides whose work a
 * slice goes to.
 */
export class Scheduler {
  private waitingReads = 0;
  /** All waiting reads share one slice for each turn of the event loop. */
  private sliceCount = 0;
  private sliceEnd = 0;
  /** The reads that begin between two such slices share a short one. */
  private newcomersEnd: number | undefined;
  /** When the first kernel since the latest read or turn was called. */
  private callsStart: number | undefined;
  private hasCalledSinceTurn = false;
  private turnsWithoutRead = 0;
  private hasIdleTurn = false;
  /** A timer cannot fire while the program stays busy, so it must not hold a removed backend. */
  private readonly afterCalls: Callback = { run: () => this.runAfterCalls() };
  private readonly whenIdle: Callback = { run: () => this.runWhenIdle() };

  constructor(
    private readonly runtime: Runtime,
    private readonly policy: YieldPolicy,
  ) {}

  /**
   * Called before each kernel or replay, so that pending work stays bounded and starts when the
   * caller yields. A call is ops that belong together, as a model's do.
   */
  beforeKernel(beginsCall = true): void {
    this.runtime.beforeOp(beginsCall);
    this.callsStart ??= now();
    if (this.hasCalledSinceTurn) return;
    this.hasCalledSinceTurn = true;
    (this.policy.isEnabled() ? afterTurn : afterTurnUnlessDone)(runnerOf(this.afterCalls));
  }

  /**
   * Works towards a tensor's values, and returns a promise if the caller has to wait for them. It
   * throws or rejects if they cannot be computed. Where it may not yield, it leaves all to the read.
   */
  compute(id: number): Promise<void> | undefined {
    const { callsStart } = this;
    this.callsStart = undefined;
    this.turnsWithoutRead = 0;
    if (!this.runtime.isPending(id) || !this.policy.mayYield()) return undefined;
    this.runtime.request(id);
    return this.runUntil(this.firstSliceEnd(callsStart), id) ? undefined : this.wait(id);
  }

  close(): void {
    this.afterCalls.run = this.whenIdle.run = undefined;
  }

  private firstSliceEnd(callsStart: number | undefined): number {
    const start = now();
    if (this.waitingReads > 0) {
      this.newcomersEnd ??= start + sliceMs / 2;
      return this.newcomersEnd;
    }
    const leftMs = callsAndSliceMs - (start - (callsStart ?? start));
    return start + Math.min(Math.max(leftMs, shortestSliceMs), sliceMs);
  }

  /** Returns whether the tensor is computed by then. */
  private runUntil(end: number, id: number): boolean {
    while (!this.runtime.poll(id)) {
      if (now() >= end) return false;
      this.runtime.advance(cyclesPerCall);
    }
    return true;
  }

  /** Each read asks for its own turns, as an edge runtime drops those of a request that has ended. */
  private async wait(id: number): Promise<void> {
    this.waitingReads++;
    try {
      do {
        const { sliceCount } = this;
        await new Promise<void>(afterTurn);
        if (!this.runtime.isRunning) return;
        if (sliceCount !== this.sliceCount) continue;
        this.sliceCount++;
        this.sliceEnd = now() + sliceMs;
        this.newcomersEnd = undefined;
      } while (!this.runUntil(this.sliceEnd, id));
    } finally {
      if (--this.waitingReads === 0) this.scheduleIdleTurn();
    }
  }

  private runAfterCalls(): void {
    this.hasCalledSinceTurn = false;
    this.callsStart = undefined;
    this.runUnread(++this.turnsWithoutRead > mostTurnsAhead);
  }

  private scheduleIdleTurn(): void {
    if (!this.hasIdleTurn) afterTurnUnlessDone(runnerOf(this.whenIdle));
    this.hasIdleTurn = true;
  }

  private runWhenIdle(): void {
    this.hasIdleTurn = false;
    this.runUnread(false);
  }

  /**
   * A loop that adds more than a slice of work in each turn would leave nearly all of it to its last
   * read, which may be one that blocks. So once it is ahead, each turn finishes the work of one.
   */
  private runUnread(keepsPace: boolean): void {
    if (this.waitingReads > 0) return;
    const { runtime } = this;
    const end = this.policy.isEnabled() ? now() + sliceMs : Infinity;
    const backlog = () => runtime.statistic(Statistic.backlogTurns);
    try {
      const allowed = keepsPace ? Math.max(backlog() - 1, mostTurnsAhead) : Infinity;
      while (runtime.advance(cyclesPerCall)) {
        if (now() < end || backlog() > allowed) continue;
        this.scheduleIdleTurn();
        return;
      }
    } catch {
      // Nobody could catch a trap here. The next call of the backend throws it again.
    }
  }
}
