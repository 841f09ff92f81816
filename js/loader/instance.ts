import { inSandbox, mayBlock } from './host.js';
import { inTime, type PoolWorker, spawnWorker } from './workers.js';

export type Variant = 'relaxed-simd' | 'simd128';

/** A started module, as the loader hands it over. */
export interface WasmInstance {
  /** The functions of src/backend.h. */
  readonly exports: object;
  readonly memory: WebAssembly.Memory;
  readonly variant: Variant;
  /** The threads that compute, the calling one included. */
  readonly threads: number;
  /** Ends the workers and lets the memory go. It throws nothing, even after a trap. */
  stop(): void;
}

/** The part of src/backend.h that only the loader calls. */
interface LoaderExports {
  _initialize(): void;
  tfx_uses_relaxed_simd(): number;
  tfx_threads_start(count: number, mayBlock: boolean): number;
  tfx_thread_stack(thread: number): number;
  tfx_threads_stop(): void;
}

const pageBytes = 65536;
const initialPages = 16;
/** Twice what V8 lets pile up outside its heap before it collects. */
const bytesWorthCollecting = 128 * 2 ** 20;
/** From 4 GB down: phones refuse to reserve a large maximum. */
const maximumPages = [65536, 32768, 16384, 4096];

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
    new WebAssembly.Memory({ initial: bytes / pageBytes, maximum: bytes / pageBytes });
  } catch {
    // An engine that refuses has just tried a collection.
  }
}

/** The clock is the one function that a binary imports. The workers in workers.ts pass the same. */
const importsOf = (memory: WebAssembly.Memory) => ({
  env: { memory },
  host: { now: () => globalThis.performance?.now() ?? Date.now() },
});

type Started = WasmInstance & { exports: LoaderExports };

function initialize(instance: WebAssembly.Instance, memory: WebAssembly.Memory): Started {
  const exports = instance.exports as unknown as LoaderExports;
  exports._initialize();
  // Earlier sandboxes have dropped their backends without a call to stop.
  if (inSandbox()) urgeCollection(bytesWorthCollecting);
  const variant = exports.tfx_uses_relaxed_simd() ? 'relaxed-simd' : 'simd128';
  const stop = () => urgeCollection(memory.buffer.byteLength);
  return { exports, memory, variant, threads: 1, stop };
}

async function instantiate(module: WebAssembly.Module, isShared: boolean): Promise<Started> {
  const memory = createMemory(isShared);
  return initialize(await WebAssembly.instantiate(module, importsOf(memory)), memory);
}

export function startOneThread(module: WebAssembly.Module): Promise<WasmInstance> {
  return instantiate(module, false);
}

/** The pool works at once: the caller takes over the ranges of workers that have not `joined`. */
function startPool(instance: Started, module: WebAssembly.Module, workers: PoolWorker[]) {
  const { exports, memory } = instance;
  const threads = workers.length + 1;
  if (exports.tfx_threads_start(threads, mayBlock()) !== 0) throw new Error('out of memory');
  const joined = workers.map((worker, index) => {
    const thread = index + 1;
    return worker.assign({ module, memory, thread, stack: exports.tfx_thread_stack(thread) });
  });
  const stop = () => {
    try {
      // Chrome takes seconds to terminate a worker that sleeps in wasm, so wake them first.
      exports.tfx_threads_stop();
    } catch {
      // An instance that has trapped may trap again.
    }
    terminate(workers);
    instance.stop();
  };
  return { instance: { ...instance, threads, stop }, joined };
}

function terminate(workers: PoolWorker[]): void {
  for (const worker of workers) worker.terminate();
}

/** Compiles for shared memory only once workers are known to run, so as not to compile twice. */
export async function startThreads(
  threads: number,
  load: (isShared: boolean) => Promise<WebAssembly.Module>,
): Promise<WasmInstance> {
  const workers: PoolWorker[] = [];
  try {
    while (workers.length < threads - 1) workers.push(spawnWorker());
    await inTime(workers.map((worker) => worker.booted));
    const module = await load(true);
    const { instance, joined } = startPool(await instantiate(module, true), module, workers);
    await inTime(joined);
    for (const worker of workers) worker.unref();
    return instance;
  } catch (error) {
    terminate(workers);
    throw error;
  }
}

/** Waits for nothing, so workers join even a program that never returns to the event loop. */
export function startSync(
  threads: number,
  load: (isShared: boolean) => WebAssembly.Module,
): WasmInstance {
  const start = (isShared: boolean) => {
    const module = load(isShared);
    const memory = createMemory(isShared);
    return initialize(new WebAssembly.Instance(module, importsOf(memory)), memory);
  };
  if (threads === 1) return start(false);
  const workers: PoolWorker[] = [];
  try {
    while (workers.length < threads - 1) workers.push(spawnWorker());
    for (const worker of workers) worker.unref();
    return startPool(start(true), load(true), workers).instance;
  } catch {
    terminate(workers);
    return start(false);
  }
}
