import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { capture, probe } from './commands.js';

/** The Debian archives that this machine's apt uses. It need never have run `apt-get update`. */
export function debianMirrors() {
  const format = '$(RELEASE) $(COMPONENT) $(REPO_URI)';
  const targets = probe('apt-get', ['indextargets', '--no-release-info', '--format', format]) ?? '';
  const mirrors = targets.matchAll(/^[a-z]+ main (\S*debian\/?)$/gm);
  return [...new Set([...mirrors].map(([, mirror]) => mirror))];
}

/**
 * Returns a function that downloads the upstream tarball of a source package of Debian 13, and
 * returns its path. apt gets a private state in `folder`, which leaves the system's untouched.
 */
export function debianSourceFetcher(mirror, folder) {
  for (const part of ['lists/partial', 'cache', 'parts']) {
    mkdirSync(join(folder, part), { recursive: true });
  }
  // An older system lacks this release's key. The caller checks each tarball's SHA-256 instead.
  writeFileSync(join(folder, 'sources.list'), `deb-src [trusted=yes] ${mirror} trixie main\n`);
  const state = [
    `Dir::Etc::SourceList=${join(folder, 'sources.list')}`,
    `Dir::Etc::SourceParts=${join(folder, 'parts')}`,
    `Dir::State::Lists=${join(folder, 'lists')}`,
    `Dir::Cache=${join(folder, 'cache')}`,
    'Acquire::Retries=3',
  ].flatMap((option) => ['-o', option]);
  const apt = (...args) => capture('apt-get', [...state, ...args], { cwd: folder });
  apt('update');
  return (name) => {
    apt('source', '--download-only', '--tar-only', name);
    const isTarball = (file) => file.startsWith(`${name}_`) && file.includes('.orig.tar.');
    return join(folder, readdirSync(folder).find(isTarball));
  };
}
