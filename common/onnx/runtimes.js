// Our package and its oracle, side by side in one process.
import { createRequire } from 'node:module';
import * as ours from '../../packages/onnxruntime/dist/index.js';
import { feedsFor } from './tensors.js';

export { feedsFor, ours };

/** As CommonJS, it registers its backend with another copy of onnxruntime-common than ours does. */
export function onnxRuntimeWeb() {
  const ort = createRequire(import.meta.url)('onnxruntime-web');
  ort.env.wasm.numThreads = 1;
  ort.env.logLevel = 'fatal';
  return ort;
}

/** The runtime behind our sessions. */
export const ourRuntime = async () =>
  (await ours.env[Symbol.for('onnxruntime-xnnpack')].engine()).runtime;

const [tensorBytes, peakTensorBytes] = [0, 1];

export const heapTensorBytes = async () => (await ourRuntime()).statistic(tensorBytes);

/** The most that they have been since the last call. */
export const takeHeapPeak = async () => (await ourRuntime()).statistic(peakTensorBytes);

/** Loads a model, runs it on each set of tensors, and releases it. */
export async function runModel(ort, model, inputSets, options) {
  const session = await ort.InferenceSession.create(model, { logSeverityLevel: 4, ...options });
  try {
    const results = [];
    for (const tensors of inputSets) results.push(await session.run(feedsFor(ort, tensors)));
    return results;
  } finally {
    await session.release();
  }
}
