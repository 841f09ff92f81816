import type { Tensor } from '@tensorflow/tfjs-core';
import type { Context } from '../tfjs/context.js';

export interface LaterRead {
  readonly delivered: Promise<void>;
  /** For a program that never yields: delivers the values now, if they have been computed. */
  poll(): void;
}

/**
 * Gives `receive` a tensor's values once they are computed, or null if they cannot be. The caller
 * does not wait for them, and may dispose the tensor at once.
 */
export function readLater(
  { store, runtime, scheduler }: Context,
  tensor: Tensor,
  receive: (values: Float32Array | null) => void,
): LaterRead {
  // TensorFlow.js does not know of this data id, so it counts no tensor and `tidy` leaves it alone.
  const entry = store.alias(store.get(tensor.dataId));
  let isDelivered = false;
  const isPending = () => store.find(entry) !== undefined && runtime.isPending(entry.id);

  function deliver(): void {
    if (isDelivered) return;
    isDelivered = true;
    let values: Float32Array | null = null;
    try {
      values = store.read(entry) as Float32Array;
    } catch {
      // The backend is gone or out of memory, or an index was bad. The program's own read says so.
    }
    receive(values);
    store.release(entry);
  }

  // A read within the caller's `tidy` would block, so this one starts after it.
  const delivered = Promise.resolve()
    .then(() => (isPending() ? scheduler.compute(entry.id) : undefined))
    .then(deliver, deliver)
    // After a trap, the next call of the backend throws it again.
    .catch(() => {});
  return {
    delivered,
    poll() {
      if (!isPending()) deliver();
    },
  };
}
