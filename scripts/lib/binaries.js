import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, configure } from './cmake.js';
import { announce } from './commands.js';
import { withUniformLocals } from './locals.js';
import { binaryNotice } from './notices.js';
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

const leb128 = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...leb128(value >> 7)]);

function customSection(name, text) {
  const content = Buffer.concat([Buffer.from(leb128(name.length)), Buffer.from(name + text)]);
  return Buffer.concat([Buffer.from([0, ...leb128(content.length)]), content]);
}

/**
 * Writes a binary as a file of its own, and as a module that any bundler can carry along. The
 * notice is in the same string as the binary, because Vite drops even the comments of licences.
 */
function publish(bytes, name, notice) {
  const embedded = join(root, 'dist/embedded');
  const file = Buffer.concat([bytes, customSection('licence', notice)]);
  const text = JSON.stringify(`${notice}\n${bytes.toString('base64')}`);
  mkdirSync(embedded, { recursive: true });
  writeFileSync(join(root, 'dist', `xnnpack-${name}.wasm`), file);
  writeFileSync(join(embedded, `${name}.js`), `export const text = ${text};\n`);
  writeFileSync(join(embedded, `${name}.cjs`), `exports.text = ${text};\n`);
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
    publish(withUnsharedMemory(bytes), name, await binaryNotice());
  }
}
