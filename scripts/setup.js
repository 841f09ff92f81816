// Makes a fresh clone ready to run: installs the packages, then builds. It needs only Node itself.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { announce, main, run } from './lib/commands.js';
import { withLock } from './lib/lock.js';
import { manifest, root } from './lib/paths.js';

function isInstalled([name, version]) {
  const file = join(root, 'node_modules', name, 'package.json');
  return existsSync(file) && JSON.parse(readFileSync(file, 'utf8')).version === version;
}

await main(async () => {
  await withLock(join(root, 'build/packages'), () => {
    // npm writes this file last, so an interrupted install lacks it.
    const finished = existsSync(join(root, 'node_modules/.package-lock.json'));
    if (finished && Object.entries(manifest.devDependencies).every(isInstalled)) return;
    announce('Installing the development packages');
    run('npm', ['install', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund']);
  });
  run(process.execPath, ['scripts/build.js']);
});
