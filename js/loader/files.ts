import type { BinaryName } from './binary.js';
import { isNodeTooOld, nodeModule } from './host.js';
import { settings } from './settings.js';

/** Spelled out, as bundlers find assets by this very pattern. */
const besideThisModule = {
  relaxed: () => new URL('./xnnpack-relaxed.wasm', import.meta.url),
  simd128: () => new URL('./xnnpack-simd128.wasm', import.meta.url),
};

async function read(path: string): Promise<Uint8Array> {
  const disk = nodeModule('fs');
  if (disk && !settings.fetch && !/^(https?|data|blob):/.test(path)) {
    // Node takes ten times as long to load `fs.promises` as to read the file.
    return disk.readFileSync(path.startsWith('file:') ? new URL(path) : path);
  }
  const response = await (settings.fetch ?? fetch)(path);
  if (!response.ok) throw new Error(`status ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

export async function readBinaryFile(name: BinaryName): Promise<Uint8Array> {
  const file = `xnnpack-${name}.wasm`;
  let path = settings.pathOf?.(file);
  try {
    path ??= besideThisModule[name]().href;
    return await read(path);
  } catch (error) {
    const remedy = isNodeTooOld()
      ? 'Node reads it from disk from versions 20.16 and 22.3 on. Update Node'
      : "Serve this package's dist/*.wasm files and pass their folder to setWasmPaths";
    throw new Error(
      `${path ?? file} did not load (${(error as Error).message}). ${remedy}, or import ` +
        "'tfjs-backend-xnnpack', which needs no files",
    );
  }
}
