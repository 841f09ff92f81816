// What a page downloads, for the benchmark that prints it and the test that bounds it.
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { binaryNames } from '../scripts/lib/binaries.js';
import { root } from '../scripts/lib/paths.js';

/** An entry point as an app would ship it, minified and without tfjs-core: its files by name. */
export async function bundle(specifier) {
  const { outputFiles } = await build({
    stdin: { contents: `export * from '${specifier}';`, resolveDir: root },
    external: ['@tensorflow/tfjs-core'],
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
    outdir: 'bundles',
    chunkNames: '[name].[hash]',
    write: false,
  });
  const files = outputFiles.map(({ path, contents }) => [basename(path).split('.')[0], contents]);
  return {
    script: files.filter(([name]) => !binaryNames.includes(name)).map(([, contents]) => contents),
    embedded: Object.fromEntries(files),
  };
}

export const binaryFile = (name) => readFileSync(join(root, `dist/xnnpack-${name}.wasm`));

export const gzippedKilobytes = (files) =>
  files.reduce((sum, file) => sum + gzipSync(file).length, 0) / 1000;
