// The published weights of SmolLM2, for the decoders of common/onnx/decoder.js.
import { readFileSync } from 'node:fs';
import { pathOf } from '../../../common/onnx/files.js';

export const smolLmRepository = 'HuggingFaceTB/SmolLM2-135M-Instruct';

/** They are stored as bfloat16, and the last layer is the table of embeddings. */
export async function smolLmWeights() {
  const path = await pathOf({ repository: smolLmRepository, path: 'model.safetensors' });
  const file = readFileSync(path);
  const start = 8 + file.readUInt32LE(0);
  const header = JSON.parse(file.toString('utf8', 8, start));
  return (name, [rows, columns = 1]) => {
    const [first] = header[`${name.replace('lm_head', 'model.embed_tokens')}.weight`].data_offsets;
    const [rowStride, columnStride] = name.includes('embed') ? [columns, 1] : [1, rows];
    const words = new Uint32Array(rows * columns);
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        const at = start + first + 2 * (row * rowStride + column * columnStride);
        words[row * columns + column] = (file[at] << 16) | (file[at + 1] << 24);
      }
    }
    return new Float32Array(words.buffer);
  };
}
