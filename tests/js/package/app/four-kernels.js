/** Small whole numbers, and enough of them for the convolution to be split over threads. */
function pattern(tf, shape) {
  const length = shape.reduce((product, size) => product * size);
  const values = Float32Array.from({ length }, (_, i) => ((i * i + 3 * i) % 11) - 4);
  return tf.tensor(values, shape);
}

export function runFourKernels(tf) {
  const pads = (...sizes) => sizes.map((size) => [size, size]);
  const convolved = tf.fused.conv2d({
    x: tf.mirrorPad(pattern(tf, [4, 14, 14, 16]), pads(0, 1, 1, 0), 'reflect'),
    filter: pattern(tf, [2, 2, 16, 8]),
    bias: pattern(tf, [8]),
    strides: 1,
    pad: 'same',
    activation: 'relu',
  });
  const tiled = tf.batchToSpaceND(convolved, [2, 2], pads(0, 0));
  const { result, indexes } = tf.maxPoolWithArgmax(tiled, 2, 2, 'valid');
  return [result, indexes].map((tensor) => tensor.arraySync());
}

/** Starts the backend, and says how it ran. */
export async function report(tf, wasm) {
  wasm.setThreadsCount(2);
  if (!(await tf.setBackend('wasm'))) return { error: 'the backend did not start' };
  const outputs = runFourKernels(tf);
  return { variant: tf.backend().variant, threads: wasm.getThreadsCount(), outputs };
}
