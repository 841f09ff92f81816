/** The way in to the loader: picks a binary and a thread count, and starts them. */
import { type BinarySource, loadBinary, loadBinarySync, type SyncBinarySource } from './binary.js';
import { hasRelaxedSimd, hasSimd } from './features.js';
import { startOneThread, startSync, startThreads, type WasmInstance } from './instance.js';
import { settings } from './settings.js';
import { chooseThreadCount } from './thread-count.js';

/** What is left out is detected, or comes from the setters of the API. */
export interface StartOptions {
  relaxedSimd?: boolean;
  /** The calling thread counts. Fewer start where the host allows no more. */
  threads?: number;
}

function chooseSetup({ relaxedSimd, threads }: StartOptions) {
  if (!hasSimd()) throw new Error('this engine has no working WebAssembly SIMD. Update it');
  return {
    name: (relaxedSimd ?? hasRelaxedSimd()) ? 'relaxed' : 'simd128',
    // A module that came compiled imports a memory that is not shared.
    threads: settings.module ? 1 : chooseThreadCount(threads),
  } as const;
}

function withAdvice(error: Error): Error {
  if (error.name !== 'CompileError') return error;
  return new Error(
    `${error.message}. If a Content Security Policy applies, add 'wasm-unsafe-eval' to its ` +
      'script-src. If the runtime compiles no code, call setWasmModule. If you serve the .wasm ' +
      "files, check that they are this version's",
  );
}

/** Whenever threads cannot start, the instance runs on one. */
export async function startInstance(
  source: BinarySource,
  options: StartOptions = {},
): Promise<WasmInstance> {
  try {
    const { name, threads } = chooseSetup(options);
    const load = (isShared: boolean) => loadBinary(name, isShared, source);
    const onOneThread = () => load(false).then(startOneThread);
    return await (threads > 1 ? startThreads(threads, load).catch(onOneThread) : onOneThread());
  } catch (error) {
    throw withAdvice(error as Error);
  }
}

/** Starts within the call, which only Node allows. Workers join as they boot. */
export function startInstanceSync(
  source: SyncBinarySource,
  options: StartOptions = {},
): WasmInstance {
  try {
    const { name, threads } = chooseSetup(options);
    return startSync(threads, (isShared) => loadBinarySync(name, isShared, source));
  } catch (error) {
    throw withAdvice(error as Error);
  }
}
