import { tf } from './backend.js';

/** Runs `work` while each new int32 tensor whose values fit is stored as bytes, as a photo is. */
export function storingBytes(work) {
  const backend = tf.backend();
  if (!backend.writeBytes) return work();
  const { write } = backend;
  backend.write = (values, shape, dtype) =>
    dtype === 'int32' && values.every((value) => value >= 0 && value <= 255)
      ? backend.writeBytes(shape, (bytes) => bytes.set(values))
      : write.call(backend, values, shape, dtype);
  try {
    return work();
  } finally {
    delete backend.write;
  }
}

export const drawPixels = (random, shape) => random.tensor(shape, 'int32', { low: 0, high: 255 });
