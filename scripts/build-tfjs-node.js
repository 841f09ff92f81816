// Builds packages/tfjs-node. `npm pack ./packages/tfjs-node` runs this first.
import { copyFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { buildCodecs, codecsProject } from './lib/codecs.js';
import { main, run } from './lib/commands.js';
import { withLock } from './lib/lock.js';
import { filesIn, root } from './lib/paths.js';
import { hashOf, unlessStamped } from './lib/stamp.js';

const folder = join(root, 'packages/tfjs-node');
const outdir = join(folder, 'dist');

async function buildPackage() {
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
}

// Several tests pack at once, and none may empty the folder that another is reading.
await main(() =>
  withLock(join(root, 'build/tfjs-node'), () => {
    const inputs = ['scripts', 'packages/tfjs-node/src', codecsProject].flatMap(filesIn);
    const settings = ['package.json', 'packages/tfjs-node/tsconfig.json', 'LICENSE'];
    return unlessStamped(join(outdir, '.inputs'), hashOf([...inputs, ...settings]), buildPackage);
  }),
);
