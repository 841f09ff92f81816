import type { Tensor } from '@tensorflow/tfjs-core';
import type { Context } from '../tfjs/context.js';
import type { Entry } from '../tfjs/store.js';

export interface LaterRead {
  readonly delivered: Promise<void>;
  /** Delivers the values now if they are there, or if the program blocks for its own reads. */
  poll(): void;
}

/**
 * Gives `receive` a tensor's values once they are computed, or null if they cannot be. The caller
 * does not wait for them, and may dispose the tensor at once. `result` is what the program reads.
 */
export function readLater(
  { store, runtime, scheduler }: Context,
  tensor: Tensor,
  result: Tensor,
  receive: (values: Float32Array | null) => void,
): LaterRead {
  // TensorFlow.js does not know of these data ids, so it counts no tensor and `tidy` leaves them alone.
  const [entry, resultEntry] = [tensor, result].map(({ dataId }) => store.alias(store.get(dataId)));
  let isDelivered = false;
  let hasYielded = false;
  const isPending = (held: Entry) => store.find(held) !== undefined && runtime.isPending(held.id);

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
    store.release(resultEntry);
  }

  // A read within the caller's `tidy` would block, so this one starts after it.
  const delivered = Promise.resolve()
    .then(() => {
      hasYielded = true;
      return isPending(entry) ? scheduler.compute(entry.id) : undefined;
    })
    .then(deliver, deliver)
    // After a trap, the next call of the backend throws it again.
    .catch(() => {});
  return {
    delivered,
    poll() {
      // A read computes only what it needs, so nothing else would, in a program that never yields.
      if (!isPending(entry) || (!hasYielded && !isPending(resultEntry))) deliver();
    },
  };
}
