// What a recorded call does outside the backend. The listeners are gone when the call returns.
import { engine, Optimizer, type Tensor } from '@tensorflow/tfjs-core';
import { listen } from './intercept.js';
import { forNow, type Guard, Reason } from './reason.js';
import { Snapshot } from './snapshot.js';

/** The members of an Optimizer that are not public. */
export interface CountingOptimizer {
  iterations_?: number;
  incrementIterations(): void;
}

export const drawsRandomNumbers = new Reason('the function draws random numbers');

/** Without a seed, tf.dropout draws uniform numbers in [0, 1) from a seed that Math.random gives. */
function isInDropout(): boolean {
  const [outer, inner] = engine().state.scopeStack.slice(-2);
  return outer?.name === 'dropout__op' && inner?.name === 'randomUniform__op';
}

export class SideEffects {
  readonly guards: Guard[] = [];
  /** The tensors that were given to `tf.keep`. */
  readonly kept: Tensor[] = [];
  private reason: Reason | null = null;
  private hasDropoutSeed = false;
  private readonly optimizers = new Map<CountingOptimizer, { start: number; reads: number }>();
  /** An optimiser looks a variable up by its name, runs ops off the tape, and counts its step. */
  private update: 'none' | 'looked up' | 'not counted' = 'none';

  /** Of known code, only the draws need to be seen. */
  watch<Result>(work: () => Result, isKnown: boolean): Result {
    const listeners = [
      listen(Math, 'random', () => {
        this.hasDropoutSeed = isInDropout();
        if (!this.hasDropoutSeed) this.reason ??= drawsRandomNumbers;
      }),
      ...(isKnown ? [] : this.listenToFunction()),
    ];
    try {
      return work();
    } finally {
      for (const end of listeners) end();
    }
  }

  /** Whether the values that are being uploaded are a draw that a replay can repeat. */
  takeDropoutDraw(): boolean {
    const isDraw = this.hasDropoutSeed && isInDropout();
    this.hasDropoutSeed = false;
    return isDraw;
  }

  beforeKernel(): void {
    if (this.update !== 'looked up') return;
    this.update = engine().state.gradientDepth > 0 ? 'none' : 'not counted';
  }

  /** For an optimiser whose settings a guard covers already. */
  countStepsOf(optimizer: CountingOptimizer): void {
    this.optimizers.set(optimizer, { start: optimizer.iterations_ ?? 0, reads: 0 });
  }

  /** Returns an optimiser for each step that it took. Throws a Reason. */
  steps(): CountingOptimizer[] {
    this.refuseUncountedUpdate();
    if (this.reason) throw this.reason;
    return [...this.optimizers].flatMap(([optimizer, { start, reads }]) => {
      const steps = (optimizer.iterations_ ?? 0) - start;
      // Each step reads the count once.
      if (reads > steps) throw new Reason("the function reads an optimiser's iterations");
      return Array(steps).fill(optimizer);
    });
  }

  private listenToFunction(): (() => void)[] {
    const listeners = [
      listen(engine(), 'keep', (_, tensor) => this.kept.push(tensor)),
      listen(engine(), 'registeredVariables', () => {
        if (this.update === 'none') this.update = 'looked up';
      }),
    ];
    // A library's build of TensorFlow.js may not export the class.
    if (!Optimizer) return listeners;
    // Only an optimiser's own methods learn which one a closure holds, so its class has to tell.
    return listeners.concat(
      listen(Optimizer.prototype, 'minimize', (optimizer) => {
        this.refuseUncountedUpdate();
        this.meet(optimizer as CountingOptimizer);
      }),
      listen(Optimizer.prototype, 'iterations', (optimizer) => {
        this.meet(optimizer as CountingOptimizer).reads++;
        this.update = 'none';
      }),
    );
  }

  private meet(optimizer: CountingOptimizer): { reads: number } {
    if (!this.optimizers.has(optimizer)) {
      const { reason, guard } = new Snapshot(optimizer);
      if (reason) this.reason ??= forNow(reason);
      this.guards.push(guard);
      this.countStepsOf(optimizer);
    }
    return this.optimizers.get(optimizer) as { reads: number };
  }

  private refuseUncountedUpdate(): void {
    if (this.update !== 'not counted') return;
    this.reason ??= new Reason(
      'an optimiser is not built in, or is of another copy of TensorFlow.js',
    );
  }
}
