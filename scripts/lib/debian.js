import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { announce, capture, probe } from './commands.js';

/** The Debian archives that this machine's apt uses. It need never have run `apt-get update`. */
export function debianMirrors() {
  const format = '$(RELEASE) $(COMPONENT) $(REPO_URI)';
  const targets = probe('apt-get', ['indextargets', '--no-release-info', '--format', format]) ?? '';
  const mirrors = targets.matchAll(/^[a-z]+ main (\S*debian\/?)$/gm);
  return [...new Set([...mirrors].map(([, mirror]) => mirror))];
}

/**
 * Returns a function that runs apt-get with a private state in `folder`. That needs no root, and
 * leaves the system's state untouched.
 */
function privateApt(folder, settings = []) {
  for (const part of ['lists/partial', 'cache/archives/partial']) {
    mkdirSync(join(folder, part), { recursive: true });
  }
  const options = [
    `Dir::State::Lists=${join(folder, 'lists')}`,
    `Dir::Cache=${join(folder, 'cache')}`,
    'Debug::NoLocking=true',
    'Acquire::Retries=3',
    ...settings,
  ].flatMap((option) => ['-o', option]);
  const apt = (...args) => capture('apt-get', [...options, ...args], { cwd: folder });
  apt('update');
  return apt;
}

/**
 * Returns a function that downloads a source package of Debian 13 into `folder`, and returns the
 * paths of the upstream tarball and of Debian's own, which holds the patches.
 */
export function debianSourceFetcher(mirror, folder) {
  mkdirSync(join(folder, 'parts'), { recursive: true });
  // An older system lacks this release's key. The caller checks each tarball's SHA-256 instead.
  writeFileSync(join(folder, 'sources.list'), `deb-src [trusted=yes] ${mirror} trixie main\n`);
  const apt = privateApt(folder, [
    `Dir::Etc::SourceList=${join(folder, 'sources.list')}`,
    `Dir::Etc::SourceParts=${join(folder, 'parts')}`,
  ]);
  return (name) => {
    apt('source', '--download-only', '--only-source', name);
    const files = readdirSync(folder).filter((file) => file.startsWith(`${name}_`));
    const pathOf = (kind) =>
      join(
        folder,
        files.find((file) => file.includes(`.${kind}.tar.`)),
      );
    return { upstream: pathOf('orig'), debian: pathOf('debian') };
  };
}

/**
 * Unpacks packages of this system's release into `folder`, with whatever they depend on that the
 * system lacks. Nothing is installed, and no package's scripts run.
 */
export function unpackDebianPackages(packages, folder) {
  announce(`Unpacking Debian's ${packages.join(', ')} in ${folder}`);
  const state = join(folder, 'apt');
  const apt = privateApt(state);
  apt('install', '--download-only', '--reinstall', '--no-install-recommends', '--yes', ...packages);
  const archives = join(state, 'cache/archives');
  for (const file of readdirSync(archives).filter((name) => name.endsWith('.deb'))) {
    capture('dpkg-deb', ['--extract', join(archives, file), folder]);
  }
  rmSync(state, { recursive: true });
}
