import { Statistic } from '../generated/backend.js';
import { afterTurn, afterTurnUnlessDone, now } from './event-loop.js';
import type { Runtime } from './runtime.js';

/** A quarter of a frame, as a model's own JavaScript may run between two slices. */
const sliceMs = 4;
/** A read's first slice follows the calls of its ops, and shrinks to keep the two within this. */
const callsAndSliceMs = 10;
const shortestSliceMs = 1;
/** Wasm has no clock, so it returns after this much estimated work, about a quarter of a millisecond. */
const cyclesPerCall = 1 << 19;
/** A program that stays this far ahead of its unread work is made to wait for it. */
const mostBacklogBytes = 1 << 20;

/** What the scheduler asks of the way in that it serves. */
export interface YieldPolicy {
  /** Whether work runs in slices at all. */
  isEnabled(): boolean;
  /** Whether other code may run before the read that is starting now has ended. */
  mayYield(): boolean;
}

interface Read {
  id: number;
  resume(): void;
}

interface Job {
  run?: () => void;
}

// A closure that a method made would hold the scheduler.
const runnerOf = (job: Job) => () => job.run?.();

/** Runs pending work in slices, with turns of the event loop between them. */
export class Scheduler {
  private reads: Read[] = [];
  private hasReadTurn = false;
  private hasBackgroundTurn = false;
  private hasRecordedSinceTurn = false;
  /** When the first kernel since the latest read or turn was called. */
  private callsStart: number | undefined;
  /** A timer cannot fire while the program stays busy, so it must not hold a removed backend. */
  private readonly background: Job = { run: () => this.runInBackground() };

  constructor(
    private readonly runtime: Runtime,
    private readonly policy: YieldPolicy,
  ) {}

  /** Called before each kernel, so that its work starts when the caller yields. */
  beforeKernel(): void {
    this.callsStart ??= now();
    if (this.hasRecordedSinceTurn) return;
    this.hasRecordedSinceTurn = true;
    this.scheduleBackgroundTurn();
    // Otherwise a loop that yields after each part of a job would leave all of it to its last read.
    const backlog = this.reads.length === 0 ? this.runtime.statistic(Statistic.backlogBytes) : 0;
    if (backlog >= mostBacklogBytes) this.runtime.advance(Infinity);
  }

  /**
   * Works towards a tensor's values. Returns a promise if the caller has to wait for them. They may
   * still be missing afterwards, and a synchronous read then throws the cause.
   */
  compute(id: number): Promise<void> | undefined {
    const { callsStart } = this;
    this.callsStart = undefined;
    if (!this.runtime.isPending(id) || !this.policy.mayYield()) return undefined;
    const leftMs = callsAndSliceMs - (callsStart === undefined ? 0 : now() - callsStart);
    const ms = Math.min(Math.max(leftMs, shortestSliceMs), sliceMs);
    // Reads share their slices, so that many together hold the thread no longer than one.
    const isReady = () => !this.runtime.isPending(id);
    if (this.reads.length === 0 && (!this.runSlice(isReady, ms) || isReady())) return undefined;
    this.scheduleReadTurn();
    return new Promise((resume) => this.reads.push({ id, resume }));
  }

  close(): void {
    this.background.run = undefined;
  }

  /** Returns whether work is left. */
  private runSlice(isEnough: () => boolean, ms = sliceMs): boolean {
    const end = now() + ms;
    while (this.runtime.advance(cyclesPerCall)) if (now() >= end || isEnough()) return true;
    return false;
  }

  private scheduleReadTurn(): void {
    if (!this.hasReadTurn) afterTurn(() => this.serveReads());
    this.hasReadTurn = true;
  }

  private serveReads(): void {
    this.hasReadTurn = false;
    const { reads } = this;
    const isReady = ({ id }: Read) => !this.runtime.isPending(id);
    const hasMore =
      this.runtime.isRunning && this.unlessTrapped(() => this.runSlice(() => reads.some(isReady)));
    this.reads = hasMore ? reads.filter((read) => !isReady(read)) : [];
    for (const read of reads) if (!hasMore || isReady(read)) read.resume();
    if (this.reads.length > 0) this.scheduleReadTurn();
    else if (hasMore) this.scheduleBackgroundTurn();
  }

  private scheduleBackgroundTurn(): void {
    if (!this.hasBackgroundTurn) afterTurnUnlessDone(runnerOf(this.background));
    this.hasBackgroundTurn = true;
  }

  private runInBackground(): void {
    this.hasBackgroundTurn = this.hasRecordedSinceTurn = false;
    this.callsStart = undefined;
    if (this.reads.length > 0) return;
    const work = this.policy.isEnabled()
      ? () => this.runSlice(() => false)
      : () => this.runtime.advance(Infinity);
    if (this.unlessTrapped(work)) this.scheduleBackgroundTurn();
  }

  /** Nobody could catch an error here. The next call of the backend throws it again. */
  private unlessTrapped(work: () => boolean): boolean {
    try {
      return work();
    } catch {
      return false;
    }
  }
}
