import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { announce } from './commands.js';

/** A link appears whole or not at all, so a lock always holds its owner's process id. */
function tryLock(lock) {
  const claim = `${lock}.${process.pid}`;
  writeFileSync(claim, String(process.pid));
  try {
    linkSync(claim, lock);
    return true;
  } catch (error) {
    if (error.code !== 'EEXIST') throw error;
    return false;
  } finally {
    rmSync(claim);
  }
}

function removeIfAbandoned(lock) {
  try {
    process.kill(Number(readFileSync(lock, 'utf8')), 0);
  } catch (error) {
    if (error.code === 'ESRCH') rmSync(lock, { force: true });
  }
}

/** Runs `work` while no other process does so for the same path. */
export async function withLock(path, work) {
  const lock = `${path}.lock`;
  mkdirSync(dirname(lock), { recursive: true });
  for (let attempt = 0; !tryLock(lock); attempt++) {
    if (attempt === 1) announce(`Waiting for the process that holds ${lock}`);
    removeIfAbandoned(lock);
    await sleep(250);
  }
  try {
    return await work();
  } finally {
    rmSync(lock, { force: true });
  }
}

const marker = (folder) => join(folder, '.complete');

export const isInstalled = (folder) => existsSync(marker(folder));

/** Has `install` fill a folder, unless an earlier run did so and reached the end. */
export async function installOnce(folder, install) {
  if (isInstalled(folder)) return folder;
  await withLock(folder, async () => {
    if (isInstalled(folder)) return;
    rmSync(folder, { recursive: true, force: true });
    await install(folder);
    writeFileSync(marker(folder), '');
  });
  return folder;
}
