import { util } from '@tensorflow/tfjs-core';
import type { BinaryName } from '../loader/binary.js';
import { settings } from '../loader/settings.js';

type FileName = `xnnpack-${BinaryName}.wasm`;
type TfjsBackendWasmFileName = `tfjs-backend-wasm${'' | '-simd' | '-threaded-simd'}.wasm`;

/**
 * Tells `tfjs-backend-xnnpack/external` where its `.wasm` files are: a prefix, or a path for each
 * file name. The default entry point needs no files, and ignores this.
 * @param usePlatformFetch Fetch through the tfjs platform rather than the global `fetch`.
 */
export function setWasmPaths(
  prefixOrFileMap: string | { [file in FileName | TfjsBackendWasmFileName]?: string },
  usePlatformFetch = false,
): void {
  settings.pathOf = (file: FileName) =>
    typeof prefixOrFileMap === 'string' ? prefixOrFileMap + file : prefixOrFileMap[file];
  settings.fetch = usePlatformFetch ? util.fetch : undefined;
}

/** @deprecated Use `setWasmPaths`. This names one binary, to be used whatever the engine offers. */
export function setWasmPath(path: string, usePlatformFetch = false): void {
  settings.pathOf = () => path;
  settings.fetch = usePlatformFetch ? util.fetch : undefined;
}
