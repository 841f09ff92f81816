import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, configure } from './cmake.js';
import { announce } from './commands.js';
import { withUniformLocals } from './locals.js';
import { root } from './paths.js';

export const binaryNames = ['relaxed', 'simd128'];

/**
 * The linker lays the data out for threads only if the memory is shared. The binary ships with that
 * flag of its import cleared, for hosts that cannot change it, and js/loader/binary.ts sets it again.
 */
function withUnsharedMemory(bytes) {
  const sharedImport = '\x03env\x06memory\x02\x03';
  const at = bytes.indexOf(sharedImport);
  if (at < 0) throw new Error('the binary imports no shared memory');
  bytes[at + sharedImport.length - 1] = 1;
  return bytes;
}

/** Writes a binary as a file of its own, and as a module that any bundler can carry along. */
function publish(bytes, name) {
  const embedded = join(root, 'dist/embedded');
  const base64 = bytes.toString('base64');
  mkdirSync(embedded, { recursive: true });
  writeFileSync(join(root, 'dist', `xnnpack-${name}.wasm`), bytes);
  writeFileSync(join(embedded, `${name}.js`), `export const base64 = '${base64}';\n`);
  writeFileSync(join(embedded, `${name}.cjs`), `exports.base64 = '${base64}';\n`);
}

export async function buildBinaries(names, { profile }) {
  for (const name of names) {
    announce(`Compiling ${name}`);
    const folder = await configure(name, {
      TFX_RELAXED: name === 'relaxed',
      TFX_PROFILE: profile,
    });
    await compile(folder, ['backend']);
    const bytes = await withUniformLocals(join(folder, 'backend.wasm'), { keepsNames: profile });
    publish(withUnsharedMemory(bytes), name);
  }
}
