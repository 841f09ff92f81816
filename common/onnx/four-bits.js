// Weights as onnxruntime's MatMulNBitsQuantizer rounds them, symmetrically in blocks of 32.
const blockSize = 32;

/** Gives MatMulNBits's attributes, and the values and shapes of its inputs B and scales. */
function inFourBits(values, [depth, columns]) {
  const blocks = Math.ceil(depth / blockSize);
  const bytes = new Uint8Array((columns * blocks * blockSize) / 2);
  const block = new Float32Array(blockSize);
  const scales = Float32Array.from({ length: columns * blocks }, (_, index) => {
    const [column, first] = [Math.floor(index / blocks), (index % blocks) * blockSize];
    for (let i = 0; i < blockSize; i++) block[i] = values[(first + i) * columns + column] ?? 0;
    const extreme = block.reduce((a, b) => (Math.abs(b) > Math.abs(a) ? b : a));
    const scale = extreme / -8 || 1;
    for (let i = 0; i < blockSize; i++) {
      const value = Math.min(Math.round(block[i] / scale) + 8, 15);
      bytes[(index * blockSize + i) >> 1] |= value << (4 * (i % 2));
    }
    return scale;
  });
  return {
    attributes: { K: depth, N: columns, bits: 4, block_size: blockSize },
    inputs: [
      [bytes, [columns, blocks, blockSize / 2]],
      [scales, [columns, blocks]],
    ],
  };
}

/** Returns a writer of `x` times a constant matrix. */
export const fourBitProducts = (graph) => (x, values, shape) => {
  const { attributes, inputs } = inFourBits(values, shape);
  const constants = inputs.map((input) => graph.constant(...input));
  return graph.op('com.microsoft.MatMulNBits', [x, ...constants], attributes);
};
