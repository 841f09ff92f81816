// Models are recognised by their members, as their packages are no dependencies of this one.
import { isGraphModel, patchGraphModel } from './graph-model.js';
import { override } from './intercept.js';
import { isLayersModel, patchLayersModel } from './layers-model.js';
import { Target, targets } from './targets.js';

/** A GraphModel or a LayersModel. */
export interface Model {
  predict(...args: never[]): unknown;
}

/** Patches a model in place, once. The value of `variant` joins the key of each recording. */
export function jitModel<M extends Model>(model: M, variant?: () => number): M {
  if (typeof model?.predict !== 'function') {
    throw new Error('jit: the argument must be a function, a GraphModel or a LayersModel');
  }
  if (targets.has(model)) return model;
  const target = new Target(variant);
  targets.set(model, target);
  if (isGraphModel(model)) patchGraphModel(model, target);
  else if (isLayersModel(model)) patchLayersModel(model, target);
  else target.reason = 'the model is not a GraphModel or a LayersModel of a known version';
  override(model as { dispose?(): unknown }, 'dispose', (dispose) => {
    target.disposeRecordings();
    return dispose();
  });
  return model;
}
