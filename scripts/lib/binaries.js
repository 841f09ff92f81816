import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, configure } from './cmake.js';
import { announce } from './commands.js';
import { root } from './paths.js';

export const binaryNames = ['relaxed', 'simd128', 'relaxed-threads', 'simd128-threads'];

/** Writes a binary as a file of its own, and as a module that any bundler can carry along. */
function publish(file, name) {
  const embedded = join(root, 'dist/embedded');
  const base64 = readFileSync(file, 'base64');
  mkdirSync(embedded, { recursive: true });
  copyFileSync(file, join(root, 'dist', `xnnpack-${name}.wasm`));
  writeFileSync(join(embedded, `${name}.js`), `export const base64 = '${base64}';\n`);
  writeFileSync(join(embedded, `${name}.cjs`), `exports.base64 = '${base64}';\n`);
}

/** A binary and its threaded twin share a build folder, and all but the pool's objects. */
export async function buildBinaries(names, { profile }) {
  for (const name of names) {
    announce(`Compiling ${name}`);
    const [instructions, threads] = name.split('-');
    const target = threads ? 'backend_threads' : 'backend';
    const folder = await configure(instructions, {
      TFX_RELAXED: instructions === 'relaxed',
      TFX_PROFILE: profile,
    });
    await compile(folder, [target]);
    publish(join(folder, `${target}.wasm`), name);
  }
}
