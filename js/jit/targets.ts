// The functions and models that `jit` has been given.
import { type Owner, Replayer } from './replayer.js';
import type { State } from './snapshot.js';

/** A function has one Replayer, and a model has one for each of its ways to run. */
export class Target implements Owner {
  reason: string | null = 'it has not been called yet';
  private readonly replayers: Replayer[] = [];

  constructor(readonly variant?: () => number) {}

  add(takeState?: () => State): Replayer {
    const replayer = new Replayer(this, takeState);
    this.replayers.push(replayer);
    return replayer;
  }

  disposeRecordings(): void {
    for (const replayer of this.replayers) replayer.dispose();
  }
}

export const targets = new WeakMap<object, Target>();

function targetOf(given: object, caller: string): Target {
  const target = targets.get(given);
  if (target === undefined) throw new Error(`${caller}: the argument must be a result of jit`);
  return target;
}

/**
 * Says why the latest call of a function or a model that `jit` returned was not replayed.
 * Returns null if it was.
 */
export function whyNotReplayed(jitted: object): string | null {
  return targetOf(jitted, 'whyNotReplayed').reason;
}

/** Frees the recordings of a function or a model that `jit` returned. Later calls record anew. */
export function disposeRecordings(jitted: object): void {
  targetOf(jitted, 'disposeRecordings').disposeRecordings();
}

export function jitFunction<Fn extends (...args: never[]) => unknown>(fn: Fn): Fn {
  if (targets.has(fn)) return fn;
  const target = new Target();
  const replayer = target.add();
  // As a method, the function captures the tensors of its object, so that object joins the key.
  const receivers = new WeakMap<object, number>();
  let receiverCount = 0;
  const keyOf = (receiver: unknown) => {
    if (Object(receiver) !== receiver) return receiver;
    if (!receivers.has(receiver as object)) receivers.set(receiver as object, receiverCount++);
    return [receivers.get(receiver as object)];
  };
  function wrapper(this: unknown, ...args: unknown[]) {
    return replayer.call(() => Reflect.apply(fn, this, args), [keyOf(this), ...args]);
  }
  targets.set(wrapper, target);
  return wrapper as unknown as Fn;
}
