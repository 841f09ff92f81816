// `jit` chooses between js/jit and js/int8, which builds on it.
import { isInt8, jitInt8 } from './int8/model.js';
import { jitModel, type Model } from './jit/models.js';
import { jitFunction } from './jit/targets.js';

export interface JitOptions {
  /**
   * With 'int8', a model predicts with its deep products in 8 bits, once that has passed a
   * comparison on its own inputs. The default is 'float32'.
   */
  precision?: 'float32' | 'int8';
}

/**
 * Returns a function that records the ops of `fn`, and then replays them with no JavaScript between
 * them. `fn` must be pure: what it does may depend only on its arguments and on variables.
 */
export function jit<Fn extends (...args: never[]) => unknown>(fn: Fn): Fn;
/** Makes a GraphModel or a LayersModel record and replay its work, in place, and returns it. */
export function jit<M extends Model>(model: M, options?: JitOptions): M;
export function jit(target: object, options?: JitOptions): object {
  if (typeof options === 'string') {
    throw new Error("jit: the options must be an object, such as { precision: 'int8' }");
  }
  const { precision, ...others } = options ?? {};
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new Error(`jit: there is no option '${unknown}'`);
  if (precision === 'int8') return jitInt8(target as Model);
  if (precision !== undefined && precision !== 'float32') {
    throw new Error(`jit: the precision must be 'float32' or 'int8', not '${precision}'`);
  }
  if (precision === 'float32' && isInt8(target)) {
    throw new Error('jit: the model already runs under jit in int8');
  }
  if (typeof target === 'function') return jitFunction(target as () => unknown);
  return jitModel(target as Model);
}
