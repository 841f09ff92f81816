// tfx_record checks a gather's indices, and so has to compute them first. A replay queues all its
// ops unchecked, keeps the indices, and lets tfx_check look at them when they are there.

import type { ProgramOp } from './program.js';
import type { Runtime } from './runtime.js';

export type CheckedOp = Omit<ProgramOp, 'inputs' | 'outputs'>;

export class IndexCheck {
  hasPassed = false;
  private failure: Error | null = null;

  constructor(
    /** Null once the check is settled, so that a tensor does not keep a removed backend alive. */
    private runtime: Runtime | null,
    private readonly checked: CheckedOp,
    /** The indices, which the check holds until it is settled. */
    readonly id: number,
  ) {}

  /** Whether `verify` would run pending work. */
  get mustWait(): boolean {
    return this.runtime?.isPending(this.id) ?? false;
  }

  verify(): void {
    // If memory runs out here, the check stays open for the next read.
    if (this.mustWait) this.runtime?.compute(this.id);
    this.settle();
    if (this.failure) throw this.failure;
  }

  private settle(): void {
    const { runtime } = this;
    if (runtime === null) return;
    const { op, inputSpecs, outputSpecs, params, kernelName } = this.checked;
    const fault = runtime.faultIn(op, inputSpecs, [this.id], outputSpecs, params);
    if (fault) this.failure = new Error(`${kernelName}: ${fault.message}`, { cause: fault });
    this.hasPassed = fault === null;
    this.abandon();
  }

  /** Lets the indices go, for results that nobody will read. */
  abandon(): void {
    this.runtime?.release(this.id);
    this.runtime = null;
  }
}
