import type { WasmExports } from './abi.js';

type Calls = Record<string, (first?: number, second?: number) => number>;

/** Giving memory back must still succeed, so that scopes can end and the backend can be removed. */
const harmlessAfterTrap = ['tfx_tensor_release', 'tfx_tensor_retire', 'tfx_reset'];

/**
 * Wraps a module's exports. A trap leaves the heap in an unknown state, so after one no call
 * enters the module again, and each throws the same error.
 */
export function guardAgainstTraps(exports: object): WasmExports {
  // An object that gains this many keys one by one would become a slow dictionary.
  const guarded = { ...exports } as Calls;
  const refuseAll = (trap: Error) => {
    const error = new Error(
      `the wasm backend stopped after an internal fault (${trap.message}), and its tensors are ` +
        "lost. Call tf.removeBackend('wasm') and register the backend again",
      { cause: trap },
    );
    const refuse = () => {
      throw error;
    };
    for (const name in guarded) guarded[name] = harmlessAfterTrap.includes(name) ? () => 0 : refuse;
  };
  for (const [name, call] of Object.entries(exports as Calls)) {
    guarded[name] = (first, second) => {
      try {
        return call(first, second);
      } catch (trap) {
        refuseAll(trap as Error);
        return guarded[name]();
      }
    };
  }
  return guarded as unknown as WasmExports;
}
