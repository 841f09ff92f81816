/** The page of one entrant, which runs one model or long job on one runtime. */

import { inputValues } from '../../common/models/catalogue.js';
import { loadModelFrom } from '../../common/models/inference.js';
import { enterFile } from '../onnx/entrant.js';
import { transform } from '../runner/backends.js';
import { enter } from '../runner/timing.js';

/** Other runtimes than TensorFlow.js. Each is downloaded only by its own entrant. */
const runtimes = {
  litert: () => import('./litert.js'),
  onnxruntime: () => import('./onnxruntime.js'),
};

async function loadInference({ backend, threads }, { model, modelUrl }) {
  if (!Object.hasOwn(runtimes, backend)) return loadModelFrom(modelUrl, model, [], transform);
  const { load } = await runtimes[backend]();
  return load(modelUrl, model.input.shape, threads);
}

async function fetchBuffer(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} gave status ${response.status}`);
  return response.arrayBuffer();
}

// tfjs-backend-wasm uses at most half of the cores that it sees, so on two it refuses two threads.
Object.defineProperty(navigator, 'hardwareConcurrency', {
  value: 2 * navigator.hardwareConcurrency,
});

async function enterJob(contender, { job }) {
  const { once, round } = await enter(contender, (await import('../workloads/long-jobs.js'))[job]);
  return { round, finish: () => once };
}

/** With `reportsOutputs` in the workload, the figures include the outputs for each input. */
async function enterModel(contender, workload) {
  const buffers = await Promise.all(workload.inputUrls.map(fetchBuffer));
  const inputs = buffers.map((buffer) => inputValues(workload.model, buffer));
  let infer;
  const wasmFolder = '/packages/@tensorflow/tfjs-backend-wasm/dist/';
  const { once, round } = await enter({ ...contender, wasmFolder }, async () => {
    infer = await loadInference(contender, workload);
    return async (run) => {
      await infer(inputs[run % inputs.length]);
    };
  });

  async function finish() {
    if (!workload.reportsOutputs) return once;
    const outputs = [];
    for (const input of inputs) {
      const tensors = await infer(input);
      outputs.push(tensors.map((tensor) => ({ ...tensor, values: [...tensor.values] })));
    }
    return { ...once, outputs };
  }
  return { round, finish };
}

const onnxRuntimes = {
  ours: () => import('../../packages/onnxruntime/dist/index.js'),
  async web() {
    const ort = await import('onnxruntime-web/wasm');
    ort.env.wasm.wasmPaths = '/packages/onnxruntime-web/dist/';
    return ort;
  },
};

globalThis.enterRace = (contender, workload) =>
  workload.file
    ? enterFile(onnxRuntimes[contender.label], workload)
    : (workload.job ? enterJob : enterModel)(contender, workload);
