// One runtime on one .onnx file. A process and a page measure in this same way.
import { feedsFor, inputsFor } from '../../common/onnx/tensors.js';

/** `importRuntime` is called here, so that its time counts towards the first result. */
export async function enterFile(importRuntime, { file, source, threads }) {
  const inputs = inputsFor(file);
  const start = performance.now();
  const ort = await importRuntime();
  ort.env.logLevel = 'error';
  ort.env.wasm.numThreads = threads;
  const session = await ort.InferenceSession.create(source, {
    intraOpNumThreads: threads,
    logSeverityLevel: 3,
  });
  const feeds = feedsFor(ort, inputs);
  const outputs = await session.run(feeds);
  const firstMs = performance.now() - start;

  /** A page's clock is too coarse for one run of a small model, so a sample takes 5 ms or more. */
  async function sample() {
    const begin = performance.now();
    let runs = 0;
    for (; runs === 0 || performance.now() - begin < 5; runs++) await session.run(feeds);
    return { ms: (performance.now() - begin) / runs };
  }

  async function round(ms) {
    const samples = [];
    for (const end = performance.now() + ms; samples.length === 0 || performance.now() < end; )
      samples.push(await sample());
    return samples;
  }

  const plain = ([name, { type, dims, data }]) => [
    name,
    { type, dims, data: Array.from(data, Number) },
  ];
  return {
    round,
    finish: () => ({ firstMs, outputs: Object.fromEntries(Object.entries(outputs).map(plain)) }),
  };
}
