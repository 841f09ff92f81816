import type { WasmExports, WasmInstance } from '../runtime/abi.js';
import { mayBlock } from './host.js';
import { type PoolWorker, spawnWorker } from './workers.js';

/** The part of src/backend.h that only the loader calls. */
interface LoaderExports extends WasmExports {
  _initialize(): void;
  tfx_uses_relaxed_simd(): number;
  tfx_threads_start(count: number, mayBlock: boolean): number;
  tfx_thread_stack(thread: number): number;
  tfx_threads_stop(): void;
}

const pageBytes = 65536;
const initialPages = 16;
/** From 4 GB down: phones refuse to reserve a large maximum. */
const maximumPages = [65536, 32768, 16384, 4096];

export function hasExport(module: WebAssembly.Module, name: keyof LoaderExports): boolean {
  return WebAssembly.Module.exports(module).some((entry) => entry.name === name);
}

function createMemory(shared: boolean): WebAssembly.Memory {
  let refusal: unknown;
  for (const maximum of maximumPages) {
    try {
      return new WebAssembly.Memory({ initial: initialPages, maximum, shared });
    } catch (error) {
      refusal = error;
    }
  }
  throw refusal;
}

/**
 * V8 overlooks shared memory, and growth, when it decides to collect, so dropped heaps would pile
 * up. A fresh memory of the same size counts, and costs nothing as it is never touched.
 */
function urgeCollection(bytes: number): void {
  try {
    new WebAssembly.Memory({ initial: bytes / pageBytes });
  } catch {
    // An engine that refuses has just tried a collection.
  }
}

export async function startOneThread(
  module: WebAssembly.Module,
): Promise<WasmInstance & { exports: LoaderExports }> {
  const memory = createMemory(hasExport(module, 'tfx_threads_start'));
  const instance = await WebAssembly.instantiate(module, { env: { memory } });
  const exports = instance.exports as unknown as LoaderExports;
  exports._initialize();
  const variant = exports.tfx_uses_relaxed_simd() ? 'relaxed-simd' : 'simd128';
  const stop = () => urgeCollection(memory.buffer.byteLength);
  return { exports, memory, variant, threads: 1, stop };
}

async function startPool(module: WebAssembly.Module, workers: PoolWorker[]): Promise<WasmInstance> {
  const instance = await startOneThread(module);
  const { exports, memory } = instance;
  const threads = workers.length + 1;
  if (exports.tfx_threads_start(threads, mayBlock()) !== 0) throw new Error('out of memory');
  await Promise.all(
    workers.map((worker, index) => {
      const thread = index + 1;
      return worker.assign({ module, memory, thread, stack: exports.tfx_thread_stack(thread) });
    }),
  );
  const stop = () => {
    exports.tfx_threads_stop();
    for (const worker of workers) worker.terminate();
    instance.stop();
  };
  return { ...instance, threads, stop };
}

/** Loads the threaded binary only once workers are known to run, so that none is fetched in vain. */
export async function startThreads(
  threads: number,
  load: () => Promise<WebAssembly.Module>,
): Promise<WasmInstance> {
  const workers: PoolWorker[] = [];
  try {
    while (workers.length < threads - 1) workers.push(spawnWorker());
    await Promise.all(workers.map((worker) => worker.booted));
    return await startPool(await load(), workers);
  } catch (error) {
    for (const worker of workers) {
      worker.booted.catch(() => {});
      worker.terminate();
    }
    throw error;
  }
}
