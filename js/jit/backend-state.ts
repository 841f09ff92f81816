import { engine, env } from '@tensorflow/tfjs-core';
import { version } from '../generated/version.js';
import type { Context } from '../tfjs/context.js';

/** The backend may come from another copy of this package, as under tfjs-node-xnnpack. */
function contextOf(backend: object | undefined): Context | null {
  const context = (backend as { context?: Context } | undefined)?.context;
  return context?.xnnpackVersion === version ? context : null;
}

/** The context of the backend in use, if that is this one. Asking starts no backend. */
export function currentContext(): Context | null {
  const { registry, backendName } = engine();
  return contextOf(registry[backendName]);
}

/** The contexts of this backend under any name, in use or not. */
export function runningContexts(): Context[] {
  return Object.values(engine().registry).flatMap((backend) => contextOf(backend) ?? []);
}

/** Every later tensor has a higher id. */
export const nextTensorId = () =>
  (engine() as unknown as { nextTensorId(): number }).nextTensorId();

/** Why every op has to go through TensorFlow.js just now, or null. */
export function whyOpsAreWatched(): string | null {
  const { state } = engine();
  if (state.gradientDepth > 0) return 'a gradient is being taken';
  if (state.profiling) return 'tf.profile is running';
  return env().getBool('DEBUG') ? 'debug mode is on' : null;
}
