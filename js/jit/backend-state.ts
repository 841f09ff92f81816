import { engine, env, type Tensor } from '@tensorflow/tfjs-core';
import { version } from '../generated/version.js';
import type { Context } from '../tfjs/context.js';
import type { Entry, Store } from '../tfjs/store.js';
import { isVariable } from './tree.js';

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

/** Why every op has to go through TensorFlow.js just now, or null. */
export function whyCallsRunPlainly(): string | null {
  if (currentContext() === null) return 'another backend is in use';
  const { state } = engine();
  if (state.gradientDepth > 0) return 'a gradient is being taken';
  if (state.profiling) return 'tf.profile is running';
  return env().getBool('DEBUG') ? 'debug mode is on' : null;
}

/**
 * Tensors share data ids freely: an argument may be a clone of a weight, and a variable starts as its
 * initial value. This gives a tensor one of its own, for the same values, so that ops tell them apart.
 */
export function ownEntry(store: Store, tensor: Tensor): Entry {
  const { dataId, shape, dtype } = tensor;
  const entry = store.get(dataId);
  store.lateChecks.verify(entry);
  if (entry.refCount === 1) return entry;
  const alias = store.alias(entry);
  alias.original = entry.original ?? dataId;
  alias.isVariable = isVariable(tensor);
  // The engine counts references through tensors, so a passing one brings the new and takes the old.
  const passing = engine().makeTensorFromTensorInfo({ dataId: alias, shape, dtype });
  [tensor.dataId, passing.dataId] = [alias, dataId];
  passing.dispose();
  return alias;
}
