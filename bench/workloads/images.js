// Each takes the folder of a built packages/tfjs-node, and the path of an image file.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

const pipelines = {
  /** The read makes sure that nothing is left pending. */
  decode: (image) => image.slice([0, 0, 0], [1, 1, 3]),
  input: (image) => image.resizeBilinear([224, 224]).div(255).expandDims(),
};

async function request(tf, bytes, ratio, pipeline, onDecoded) {
  const image = tf.node.decodeJpeg(bytes, 3, ratio);
  onDecoded?.();
  const result = tf.tidy(() => pipelines[pipeline](image));
  await result.data();
  tf.dispose([image, result]);
}

export function decode(folder, path, ratio, pipeline) {
  const [tf, bytes] = [require(folder), readFileSync(path)];
  return () => request(tf, bytes, ratio, pipeline);
}

export function encode(folder, path, encoder) {
  const tf = require(folder);
  const image = tf.node.decodeImage(readFileSync(path));
  return async () => void (await tf.node[encoder](image));
}

/** How far the resident size rises for one request, and how much of that stays. */
export async function memory(folder, path) {
  const tf = require(folder);
  const settled = async () => {
    // Array buffers are freed by a thread of their own, some time after the collection.
    for (let turn = 0; turn < 3; turn++) {
      globalThis.gc();
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    return process.memoryUsage.rss();
  };
  const before = await settled();
  let peak = 0;
  const sample = () => {
    peak = Math.max(peak, process.memoryUsage.rss());
  };
  await request(tf, readFileSync(path), 1, 'input', sample);
  sample();
  return { peak: peak - before, kept: (await settled()) - before };
}
