import * as tf from '@tensorflow/tfjs-core';

function expectSetting(setting, actual, wanted) {
  if (actual !== wanted) throw new Error(`${setting} is ${actual}, not ${wanted}`);
}

async function startWasm(wasm, threads) {
  wasm.setThreadsCount(threads);
  if (!(await tf.setBackend('wasm'))) throw new Error('the backend did not start');
  expectSetting('the thread count', wasm.getThreadsCount(), threads);
}

const starters = {
  async xnnpack({ variant, threads, deferred, largeTiles }) {
    const wasm = await import('tfjs-backend-xnnpack');
    if (variant === 'simd128') tf.env().set('WASM_HAS_RELAXED_SIMD_SUPPORT', false);
    tf.env().set('WASM_DEFERRED_EXECUTION', deferred);
    if (largeTiles !== undefined) tf.env().set('WASM_LARGE_TILES', largeTiles);
    await startWasm(wasm, threads);
    expectSetting('the variant', tf.backend().variant, variant);
  },

  async incumbent({ threads, wasmFolder }) {
    const wasm = await import('@tensorflow/tfjs-backend-wasm');
    if (wasmFolder) wasm.setWasmPaths(wasmFolder);
    tf.env().set('WASM_HAS_MULTITHREAD_SUPPORT', threads > 1);
    await startWasm(wasm, threads);
    expectSetting('SIMD support', tf.env().get('WASM_HAS_SIMD_SUPPORT'), true);
  },

  async cpu() {
    await import('@tensorflow/tfjs-backend-cpu');
    // Spares the advice to install another backend, which cpu prints under Node.
    tf.env().set('IS_NODE', false);
    await tf.setBackend('cpu');
  },
};

/** Imports and starts a contender's backend, and throws if it did not get the settings asked for. */
export async function startBackend(contender) {
  await starters[contender.backend]?.(contender);
}
