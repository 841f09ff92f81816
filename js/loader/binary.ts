import { settings } from './settings.js';

/** One binary for each instruction set. It serves one thread and many alike. */
export type BinaryName = 'relaxed' | 'simd128';

/** How an entry point finds the bytes of a binary. */
export type BinarySource = (name: BinaryName) => Promise<Uint8Array>;

/** @internal */
export type SyncBinarySource = (name: BinaryName) => Uint8Array;

/** The backend starts again after each reset, from what it has compiled before. */
const compiled = new Map<string, WebAssembly.Module>();

/** The entry of `env.memory` in the import section, up to the flags of its limits. */
const memoryImport = '\x03env\x06memory\x02';
const sharedFlag = 2;

/** A module's import says whether its memory is shared, and a binary ships saying that it is not. */
function forMemory(binary: Uint8Array, isShared: boolean): BufferSource {
  if (!isShared) return binary as BufferSource;
  const bytes = new Uint8Array(binary);
  const at = String.fromCharCode(...bytes.subarray(0, 4096)).indexOf(memoryImport);
  if (at >= 0) bytes[at + memoryImport.length] |= sharedFlag;
  return bytes;
}

function checked(module: WebAssembly.Module): WebAssembly.Module {
  if (WebAssembly.Module.exports(module).some(({ name }) => name === 'tfx_record')) return module;
  throw new Error("the module is not one of this package's dist/xnnpack-*.wasm files");
}

/**
 * Starts the backend on one thread from a module that is already compiled, as edge runtimes require.
 * It must be one of this package's `dist/xnnpack-*.wasm` files; `xnnpack-simd128.wasm` runs anywhere.
 */
export function setWasmModule(module: WebAssembly.Module): void {
  // Next.js compiles it in another realm, which `instanceof` would refuse.
  if (Object.prototype.toString.call(module) !== '[object WebAssembly.Module]') {
    throw new Error('setWasmModule needs a compiled WebAssembly.Module');
  }
  settings.module = checked(module);
}

/** @internal */
export async function loadBinary(name: BinaryName, isShared: boolean, source: BinarySource) {
  const key = `${name} ${isShared}`;
  const known = settings.module ?? compiled.get(key);
  if (known) return known;
  // Next.js moves the call of `compile` into a function of its own, where no `await` would parse.
  const bytes = forMemory(await source(name), isShared);
  const module = checked(await WebAssembly.compile(bytes));
  compiled.set(key, module);
  return module;
}

/** @internal */
export function loadBinarySync(name: BinaryName, isShared: boolean, source: SyncBinarySource) {
  const key = `${name} ${isShared}`;
  const known = settings.module ?? compiled.get(key);
  if (known) return known;
  const module = checked(new WebAssembly.Module(forMemory(source(name), isShared)));
  compiled.set(key, module);
  return module;
}
