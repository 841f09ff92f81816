// One runtime on one decoder. It is a single generation, so every token meets a new length.
import { Generation } from '../../common/onnx/generation.js';

const tokensInRound = 8;

/** The generation starts from a made-up cache of `past` tokens, as a long prompt would take minutes. */
export async function enterDecoder(importRuntime, { source, past, threads }) {
  const ort = await importRuntime();
  ort.env.logLevel = 'error';
  ort.env.wasm.numThreads = threads;
  const generation = new Generation(ort, await ort.InferenceSession.create(source));
  generation.length = past;
  generation.cache = generation.cache.map(({ dims: [batch, heads, , depth] }) => {
    const values = new Float32Array(batch * heads * past * depth).map((_, i) => (i % 17) / 8 - 1);
    return new ort.Tensor('float32', values, [batch, heads, past, depth]);
  });
  const token = async () => (await generation.feed([generation.length % 1000])).data;
  let logits;
  for (let count = 0; count < tokensInRound; count++) logits = await token();

  async function round() {
    const samples = [];
    while (samples.length < tokensInRound) {
      const start = performance.now();
      await token();
      samples.push({ ms: performance.now() - start });
    }
    return samples;
  }
  return { round, finish: () => ({ logits }) };
}
