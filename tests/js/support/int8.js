// Marks weights for 8 bits, as `jit` does, with no self-check in the way.
import { tf } from './backend.js';

export const request = { weights: new WeakSet(), taken: new WeakSet() };

export function marked(weights) {
  tf.findBackend('wasm').context.int8Requests.add(request);
  request.weights.add(weights.dataId);
  return weights;
}
