import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { announce, capture } from './commands.js';
import { debianMirrors, debianSourceFetcher } from './debian.js';
import { installOnce } from './lock.js';
import { cache } from './paths.js';

/** Each library's upstream commit, and the SHA-256 of Debian's tarball of that commit. */
export const libraries = [
  {
    name: 'xnnpack',
    repository: 'https://github.com/google/XNNPACK',
    commit: '4ea82e595b36106653175dcb04b2aa532660d0d8',
    sha256: '90bde2caef0f880f627bab0dc805a86c4b8070cd98e3243db3046ab3f3be1a99',
    topFolders: 0,
  },
  {
    name: 'pthreadpool',
    repository: 'https://github.com/Maratyszcza/pthreadpool',
    commit: '560c60d342a76076f0557a3946924c6478470044',
    sha256: '4cc3cbd933b28131d2a34edc54f76af9fb41bc490af5eae1a5bd3cd07ea90708',
    topFolders: 1,
  },
  {
    name: 'fxdiv',
    repository: 'https://github.com/Maratyszcza/FXdiv',
    commit: 'b408327ac2a15ec3e43352421954f5b1967701d1',
    sha256: '7953482badaf4cb34026c3487c257b8e4ab2df061c019bd6fabbbc12ad52c44b',
    topFolders: 1,
  },
];

const sha256Of = (data) => createHash('sha256').update(data).digest('hex');

const advice =
  'Set TFX_SOURCES to a folder that holds these checkouts:\n' +
  libraries.map((each) => `  ${each.name}/  ${each.repository} at ${each.commit}`).join('\n');

function fromDebian(mirror, folder) {
  const download = debianSourceFetcher(mirror, join(folder, 'apt'));
  for (const { name, sha256, topFolders } of libraries) {
    announce(`Fetching ${name} from Debian's source archive`);
    const tarball = download(name);
    const actual = sha256Of(readFileSync(tarball));
    if (actual !== sha256) throw new Error(`${tarball} has SHA-256 ${actual}, not ${sha256}`);
    mkdirSync(join(folder, name));
    capture('tar', ['-xf', tarball, '-C', join(folder, name), `--strip-components=${topFolders}`]);
  }
  rmSync(join(folder, 'apt'), { recursive: true });
}

function fromUpstream(folder) {
  for (const { name, repository, commit } of libraries) {
    announce(`Fetching ${name} from ${repository}`);
    const git = (...args) => capture('git', ['-C', join(folder, name), ...args]);
    mkdirSync(join(folder, name), { recursive: true });
    git('init');
    git('fetch', '--depth', '1', repository, commit);
    git('checkout', commit);
  }
}

function fetchAll(folder) {
  const routes = debianMirrors().map((mirror) => () => fromDebian(mirror, folder));
  const failures = [];
  for (const route of [...routes, () => fromUpstream(folder)]) {
    try {
      return route();
    } catch (error) {
      failures.push(error.message);
      rmSync(folder, { recursive: true, force: true });
    }
  }
  throw new Error(`XNNPACK could not be fetched:\n${failures.join('\n')}\n${advice}`);
}

/** Returns the folder that holds a folder for each library, fetching them if need be. */
export async function sourcesFolder() {
  if (!process.env.TFX_SOURCES) {
    const pins = sha256Of(libraries.map(({ commit }) => commit).join()).slice(0, 8);
    return installOnce(join(cache, `sources-${pins}`), fetchAll);
  }
  const folder = resolve(process.env.INIT_CWD ?? '', process.env.TFX_SOURCES);
  const missing = libraries.find(({ name }) => !existsSync(join(folder, name, 'include')));
  if (missing) throw new Error(`${folder} holds no ${missing.name}. ${advice}`);
  return folder;
}
