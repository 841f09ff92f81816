// Builds packages/tfjs-node. `npm pack ./packages/tfjs-node` runs this first.
import { copyFileSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { buildCodecs } from './lib/codecs.js';
import { main, run } from './lib/commands.js';
import { manifest, root } from './lib/paths.js';

const folder = join(root, 'packages/tfjs-node');
const { dependencies } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));

/** The package uses the backend's private hook. */
function checkPinnedBackend() {
  const { name, version } = manifest;
  if (dependencies[name] !== version) {
    throw new Error(`packages/tfjs-node/package.json must depend on exactly ${name}@${version}`);
  }
}

await main(async () => {
  checkPinnedBackend();
  const outdir = join(folder, 'dist');
  rmSync(outdir, { recursive: true, force: true });
  // One CommonJS file serves `import` too, so that no app starts two backends.
  await build({
    absWorkingDir: folder,
    entryPoints: ['src/index.ts'],
    outdir,
    bundle: true,
    packages: 'external',
    platform: 'node',
    target: 'node20',
  });
  await buildCodecs(outdir);
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const emit = ['--noEmit', 'false', '--declaration', '--emitDeclarationOnly', '--outDir', outdir];
  run(process.execPath, [tsc, '--project', folder, ...emit, '--noCheck']);
  copyFileSync(join(root, 'LICENSE'), join(folder, 'LICENSE'));
});
