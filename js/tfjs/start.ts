/** Starts the backend as TensorFlow.js's flags and this package's setters ask. */
import { env } from '@tensorflow/tfjs-core';
import type { BinarySource, SyncBinarySource } from '../loader/binary.js';
import { hasSimd } from '../loader/features.js';
import type { WasmInstance } from '../loader/instance.js';
import { settings } from '../loader/settings.js';
import { type StartOptions, startInstance, startInstanceSync } from '../loader/start.js';
import { BackendWasm } from './backend.js';
import { relaxedFlag, simdFlag, threadsFlag } from './flags.js';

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

function startOptions(): StartOptions {
  // There is no scalar binary, so an app that turns SIMD off gets the plainest one.
  const allowed = (flag: string) => env().getBool(simdFlag) && env().getBool(flag);
  const { requestedThreads } = settings;
  return {
    relaxedSimd: allowed(relaxedFlag),
    threads: requestedThreads !== 1 && allowed(threadsFlag) ? requestedThreads : 1,
  };
}

function explain(cause: Error): never {
  const advice = hasSimd() ? '' : ", or use the 'cpu' backend";
  const error = new Error(`tfjs-backend-xnnpack could not start: ${cause.message}${advice}.`);
  // TensorFlow.js logs only the stack, which in Firefox and Safari lacks the message.
  if (!error.stack?.includes(error.message)) error.stack = `${error}\n${error.stack}`;
  throw error;
}

function createBackend(instance: WasmInstance): BackendWasm {
  settings.startedThreads = instance.threads;
  return new BackendWasm(instance);
}

/** @internal Overlapping calls share one start: the engine would drop the first undisposed. */
export function startBackend(source: BinarySource): Promise<BackendWasm> {
  starting ??= startInstance(source, startOptions())
    .then(createBackend, explain)
    .finally(() => {
      starting = undefined;
    });
  return starting;
}

/** @internal */
export function startBackendSync(source: SyncBinarySource): BackendWasm {
  try {
    return createBackend(startInstanceSync(source, startOptions()));
  } catch (error) {
    explain(error as Error);
  }
}
