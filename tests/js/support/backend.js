// tfjs-core with cpu registered and our backend running, as settings.js describes.
import '@tensorflow/tfjs-backend-cpu';
import * as tf from '@tensorflow/tfjs-core';
// In Node, tfjs-core comes without its gradients, which this registers.
import '@tensorflow/tfjs-layers';
import { startBackend } from './settings.js';

// IS_TEST makes the engine check each kernel for leaks, and silences cpu's advice about Node.
tf.env().set('IS_TEST', true);
await tf.setBackend('cpu');
await startBackend(tf);

export { tf };

/** Runs a kernel without the checks that its op makes first. */
export const runKernel = (name, inputs, attrs) => tf.engine().runKernel(name, inputs, attrs);

/** Runs `work` with cpu as the backend. Both backends have started, so switching is synchronous. */
export function onCpu(work) {
  tf.setBackend('cpu');
  try {
    return work();
  } finally {
    tf.setBackend('wasm');
  }
}
