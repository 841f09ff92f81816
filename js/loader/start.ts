import { env } from '@tensorflow/tfjs-core';
import type { WasmInstance } from '../runtime/abi.js';
import { BackendWasm } from '../tfjs/backend.js';
import {
  type BinarySource,
  canLoadThreads,
  loadBinary,
  loadBinarySync,
  type SyncBinarySource,
} from './binary.js';
import { hasSimd, relaxedFlag, simdFlag, threadsFlag } from './features.js';
import { startOneThread, startSync, startThreads } from './instance.js';
import { settings } from './settings.js';
import { chooseThreadCount } from './thread-count.js';

let starting: Promise<BackendWasm> | undefined;

/**
 * Sets how many threads compute, the calling one included, from the next start of the backend on.
 * A negative count restores the default: `TFJS_XNNPACK_THREADS`, or one for each core, up to 8.
 */
export function setThreadsCount(numThreads: number): void {
  if (typeof numThreads !== 'number' || Number.isNaN(numThreads)) {
    throw new Error(`setThreadsCount needs a number, not ${numThreads}`);
  }
  settings.requestedThreads = numThreads < 0 ? undefined : numThreads;
}

/** The number of threads that the backend really started with. */
export function getThreadsCount(): number {
  if (settings.startedThreads === undefined) throw new Error('WASM backend not initialized.');
  return settings.startedThreads;
}

function chooseSetup() {
  if (!hasSimd()) {
    throw new Error("this engine has no WebAssembly SIMD. Update it, or use the 'cpu' backend");
  }
  // There is no scalar binary, so an app that turns SIMD off gets the plainest one.
  const allowed = (flag: string) => env().getBool(simdFlag) && env().getBool(flag);
  const instructions = allowed(relaxedFlag) ? 'relaxed' : 'simd128';
  const threads = allowed(threadsFlag) && canLoadThreads() ? chooseThreadCount() : 1;
  return { instructions, threads } as const;
}

async function startInstance(source: BinarySource): Promise<WasmInstance> {
  const { instructions, threads } = chooseSetup();
  const onOneThread = async () => startOneThread(await loadBinary(instructions, source));
  if (threads <= 1) return onOneThread();
  const load = () => loadBinary(`${instructions}-threads`, source);
  return startThreads(threads, load).catch(onOneThread);
}

function explain(error: Error): never {
  const advice =
    error instanceof (globalThis.WebAssembly?.CompileError ?? EvalError)
      ? ". If a Content Security Policy applies, add 'wasm-unsafe-eval' to its script-src. If the " +
        'runtime compiles no code, call setWasmModule. If you serve the .wasm files, check that ' +
        "they are this version's"
      : '';
  throw new Error(`tfjs-backend-xnnpack could not start: ${error.message}${advice}.`);
}

function createBackend(instance: WasmInstance): BackendWasm {
  settings.startedThreads = instance.threads;
  return new BackendWasm(instance);
}

/** @internal Overlapping calls share one start: the engine would drop the first undisposed. */
export function startBackend(source: BinarySource): Promise<BackendWasm> {
  starting ??= startInstance(source)
    .then(createBackend, explain)
    .finally(() => {
      starting = undefined;
    });
  return starting;
}

/** @internal Starts within the call, which only Node allows. Workers join as they boot. */
export function startBackendSync(source: SyncBinarySource): BackendWasm {
  try {
    const { instructions, threads } = chooseSetup();
    const load = (shared: boolean) =>
      loadBinarySync(shared ? `${instructions}-threads` : instructions, source);
    return createBackend(startSync(threads, load));
  } catch (error) {
    explain(error as Error);
  }
}
