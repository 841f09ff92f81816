// A user's project, which npm fills from the registry with its default settings.
import { cpSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import { createApp } from '../support/installed-app.js';
import { checkout, execute } from '../support/node-process.js';

// `npm test` hands down this checkout's own settings, which would excuse a conflict of peers.
const env = {
  ...process.env,
  npm_config_legacy_peer_deps: 'false',
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
};

/** Runs lines of shell in a project, and stops at the first that fails. */
export const shell = (project, lines) => execute('sh', ['-ec', lines], { cwd: project, env });

/** The backend first. */
export const packageFolders = [
  '.',
  ...readdirSync(join(checkout, 'packages')).map((name) => `./packages/${name}`),
];

const tarballs = mkdtempSync(join(tmpdir(), 'xnnpack-tarballs-'));
after(() => rmSync(tarballs, { recursive: true }));
await execute('npm', ['pack', '--pack-destination', tarballs, ...packageFolders]);

/** Returns a project that has installed `packages`. The packed tarballs lie in its folder. */
export async function projectWith(...packages) {
  const project = createApp();
  cpSync(tarballs, project, { recursive: true });
  if (packages.length > 0) await shell(project, `npm install ${packages.join(' ')}`);
  return project;
}
