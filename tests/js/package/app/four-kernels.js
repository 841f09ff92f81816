/** Small whole numbers, and enough of them for the convolution to be split over threads. */
function pattern(tf, shape) {
  const length = shape.reduce((product, size) => product * size);
  const values = Float32Array.from({ length }, (_, i) => ((i * i + 3 * i) % 11) - 4);
  return tf.tensor(values, shape);
}

const imagesOf = (tf) => pattern(tf, [4, 14, 14, 16]);
const weightsOf = (tf) => ({ filter: pattern(tf, [2, 2, 16, 8]), bias: pattern(tf, [8]) });

function fourKernels(tf, images, { filter, bias }) {
  const pads = (...sizes) => sizes.map((size) => [size, size]);
  const convolved = tf.fused.conv2d({
    x: tf.mirrorPad(images, pads(0, 1, 1, 0), 'reflect'),
    filter,
    bias,
    strides: 1,
    pad: 'same',
    activation: 'relu',
  });
  const tiled = tf.batchToSpaceND(convolved, [2, 2], pads(0, 0));
  const { result, indexes } = tf.maxPoolWithArgmax(tiled, 2, 2, 'valid');
  return [result, indexes];
}

const arraysOf = (tensors) => tensors.map((tensor) => tensor.arraySync());

export const runFourKernels = (tf) => arraysOf(fourKernels(tf, imagesOf(tf), weightsOf(tf)));

/** Records the kernels on other values, and then replays them. */
function replayFourKernels(tf, { jit, whyNotReplayed }) {
  const weights = weightsOf(tf);
  const jitted = jit((images) => fourKernels(tf, images, weights));
  const images = imagesOf(tf);
  for (const other of [tf.neg(images), tf.abs(images)]) jitted(other);
  const outputs = arraysOf(jitted(images));
  // webpack 4 bundles this file too, and cannot parse `??`.
  return whyNotReplayed(jitted) || outputs;
}

/** Starts the backend, and says how it ran. */
export async function report(tf, wasm) {
  wasm.setThreadsCount(2);
  if (!(await tf.setBackend('wasm'))) return { error: 'the backend did not start' };
  const outputs = runFourKernels(tf);
  const replayed = replayFourKernels(tf, wasm);
  return { variant: tf.backend().variant, threads: wasm.getThreadsCount(), outputs, replayed };
}
