// Builds packages/onnxruntime around the binaries that are in dist/.
import {
  copyFileSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { lazyBinaries } from './bundles.js';
import { root } from './paths.js';

const folder = join(root, 'packages/onnxruntime');
const outdir = join(folder, 'dist');

const types = `import * as ort from 'onnxruntime-common';
export * from 'onnxruntime-common';
export default ort;
`;

function bundle(entry, file, format) {
  return build({
    absWorkingDir: root,
    entryPoints: [join(folder, `src/${entry}.ts`)],
    outfile: join(outdir, file),
    bundle: true,
    external: ['onnxruntime-common', '*.wasm'],
    target: 'es2020',
    format,
    platform: format === 'cjs' ? 'node' : 'browser',
    ...lazyBinaries(format),
  });
}

/** A module of dist/embedded has a notice, and then a binary in base64 up to the end of its string. */
function embedCompressed(file) {
  const compress = (base64) =>
    gzipSync(Buffer.from(base64, 'base64'), { level: 9 }).toString('base64');
  const text = readFileSync(join(root, 'dist/embedded', file), 'utf8');
  const [start, end] = [text.lastIndexOf('\\n') + 2, text.lastIndexOf('"')];
  writeFileSync(
    join(outdir, 'embedded', file),
    text.slice(0, start) + compress(text.slice(start, end)) + text.slice(end),
  );
}

/** The package carries its own copy of the core, as this one would bring TensorFlow.js along. */
export async function buildOnnxRuntime() {
  rmSync(outdir, { recursive: true, force: true });
  mkdirSync(join(outdir, 'embedded'), { recursive: true });
  for (const file of readdirSync(join(root, 'dist/embedded'))) embedCompressed(file);
  for (const name of ['xnnpack-simd128.wasm', 'THIRD_PARTY_NOTICES.txt']) {
    const built = join(root, 'dist', name);
    // A build of one binary has no notices, and may lack the other binary.
    if (existsSync(built)) cpSync(built, join(outdir, name), { recursive: true });
  }
  await bundle('index', 'index.js', 'esm');
  await bundle('index', 'index.cjs', 'cjs');
  await bundle('workerd', 'workerd.js', 'esm');
  for (const file of ['index.d.ts', 'index.d.cts']) writeFileSync(join(outdir, file), types);
  copyFileSync(join(root, 'LICENSE'), join(folder, 'LICENSE'));
}
