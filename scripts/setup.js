// Makes a fresh clone ready to run: installs the packages, then builds. It needs only Node itself.
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { announce, capture, main, run } from './lib/commands.js';
import { lockLibrary, withLock } from './lib/lock.js';
import { manifest, root } from './lib/paths.js';

const install = ['install', '--ignore-scripts', '--no-audit', '--no-fund'];

function isInstalled([name, version]) {
  const file = join(root, 'node_modules', name, 'package.json');
  if (!existsSync(file)) return false;
  return version.startsWith('file:') || JSON.parse(readFileSync(file, 'utf8')).version === version;
}

/** npm writes .package-lock.json last, so an interrupted install lacks it. */
const hasPackages = () =>
  existsSync(join(root, 'node_modules/.package-lock.json')) &&
  Object.entries(manifest.devDependencies).every(isInstalled);

function installPackages() {
  // Another process may have installed them while this one waited for the lock.
  if (hasPackages()) return;
  announce('Installing the development packages');
  run('npm', [...install, '--include=dev']);
}

/** The lock's library is one of the missing packages, so a copy goes in a temporary folder first. */
async function installUnderLock() {
  const libraryHome = mkdtempSync(join(tmpdir(), 'xnnpack-setup-'));
  try {
    const library = `${lockLibrary}@${manifest.devDependencies[lockLibrary]}`;
    capture('npm', [...install, '--prefix', libraryHome, library]);
    await withLock(join(root, 'build/packages'), installPackages, libraryHome);
  } finally {
    rmSync(libraryHome, { recursive: true });
  }
}

await main(async () => {
  if (!hasPackages()) await installUnderLock();
  run(process.execPath, ['scripts/build.js']);
});
