import * as tf from '@tensorflow/tfjs-core';

/** Both wasm backends are asked for the same threads. The incumbent takes at most half the cores. */
async function startWasm({ setThreadsCount, getThreadsCount }) {
  setThreadsCount(Math.min(navigator.hardwareConcurrency, 4));
  if (!(await tf.setBackend('wasm'))) throw new Error('The wasm backend did not start.');
  return getThreadsCount();
}

/** Each starts one backend in this worker, and tells its variant and thread count. */
export const backends = {
  async xnnpack() {
    const threads = await startWasm(await import('tfjs-backend-xnnpack'));
    return { variant: tf.backend().variant, threads };
  },

  async incumbent() {
    const wasm = await import('@tensorflow/tfjs-backend-wasm');
    wasm.setWasmPaths(`${location.origin}/incumbent/`);
    return { variant: 'simd128', threads: await startWasm(wasm) };
  },

  async cpu() {
    await import('@tensorflow/tfjs-backend-cpu');
    await tf.setBackend('cpu');
    return { variant: 'JavaScript', threads: 1 };
  },
};
