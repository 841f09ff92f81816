import { execFileSync } from 'node:child_process';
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

/**
 * What tfjs-node's image codecs are built of. Debian's archive keeps an upstream tarball for the life
 * of a release, but replaces its own with each security update, which appends to a series of patches.
 * So the pin is on the first `count` patches. Without apt, a tag stands in that has the same fixes to
 * the code in use.
 */
export const codecLibraries = [
  {
    name: 'libjpeg-turbo',
    repository: 'https://github.com/libjpeg-turbo/libjpeg-turbo',
    commit: '2.1.5.1',
    sha256: '254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c',
    topFolders: 1,
    patches: {
      count: 4,
      sha256: 'a2dd8d91eb04a4ddd1ac7e42e172ba86e7c86d3137f2879cbc5fb71c9545f934',
    },
    licences: ['LICENSE.md', 'README.ijg'],
  },
  {
    name: 'libpng1.6',
    repository: 'https://github.com/pnggroup/libpng',
    commit: 'v1.6.59',
    sha256: 'b17e99026055727e8cba99160c3a9a7f9af788e9f786daeadded5a42243f1dd0',
    topFolders: 1,
    patches: {
      count: 21,
      sha256: '985140d33b05518100686797d26041946b97b6acff11cc087c7098740f4951f1',
    },
    licences: ['LICENSE'],
  },
  {
    name: 'zlib',
    repository: 'https://github.com/madler/zlib',
    commit: 'v1.3.2',
    sha256: '60dd315c07f616887caa029408308a018ace66e3d142726a97db164b3b8f69fb',
    topFolders: 1,
    patches: {
      count: 2,
      sha256: 'b5603a9415e5868c806ada307a360188dad479731be6fcd6d3fc06267deebfcc',
    },
    licences: ['LICENSE'],
  },
  {
    name: 'giflib',
    repository: 'https://git.code.sf.net/p/giflib/code',
    commit: '5.2.2',
    sha256: 'be7ffbd057cadebe2aa144542fd90c6838c6a083b5e8a9048b8ee3b66b29d5fb',
    topFolders: 1,
    patches: {
      count: 9,
      sha256: 'c8b7a48d2c59359d21486525e6742eab035f119ae061dbfead6177e4ba8614b0',
    },
    licences: ['COPYING'],
  },
];

const sha256Of = (data) => createHash('sha256').update(data).digest('hex');

function checkHash(what, data, pinned) {
  const actual = sha256Of(data);
  if (actual !== pinned) throw new Error(`${what} has SHA-256 ${actual}, not ${pinned}`);
}

const adviceFor = (wanted) =>
  'Set TFX_SOURCES to a folder that holds these checkouts:\n' +
  wanted.map((each) => `  ${each.name}/  ${each.repository} at ${each.commit}`).join('\n');

function applyPatches({ name, patches }, tarball, folder) {
  const read = (file) =>
    execFileSync('tar', ['-xOf', tarball, `debian/patches/${file}`], { maxBuffer: Infinity });
  const series = String(read('series')).match(/^[^#\s]\S*/gm);
  const pinned = series.slice(0, patches.count).map(read);
  checkHash(`Debian's series of patches to ${name}`, Buffer.concat(pinned), patches.sha256);
  for (const input of pinned) capture('patch', ['-p1', '--batch'], { cwd: folder, input });
  for (const newer of series.slice(patches.count)) {
    announce(
      `Debian has added ${newer} to ${name}. Review it, and pin it in scripts/lib/sources.js`,
    );
  }
}

function fromDebian(wanted, mirror, folder) {
  const download = debianSourceFetcher(mirror, join(folder, 'apt'));
  for (const library of wanted) {
    const { name, sha256, topFolders } = library;
    announce(`Fetching ${name} from Debian's source archive`);
    const { upstream, debian } = download(name);
    checkHash(upstream, readFileSync(upstream), sha256);
    mkdirSync(join(folder, name));
    capture('tar', ['-xf', upstream, '-C', join(folder, name), `--strip-components=${topFolders}`]);
    if (library.patches) applyPatches(library, debian, join(folder, name));
  }
  rmSync(join(folder, 'apt'), { recursive: true });
}

function fromUpstream(wanted, folder) {
  for (const { name, repository, commit } of wanted) {
    announce(`Fetching ${name} from ${repository}`);
    const git = (...args) => capture('git', ['-C', join(folder, name), ...args]);
    mkdirSync(join(folder, name), { recursive: true });
    git('init');
    git('fetch', '--depth', '1', repository, commit);
    git('checkout', 'FETCH_HEAD');
  }
}

function fetchAll(wanted, folder) {
  const routes = debianMirrors().map((mirror) => () => fromDebian(wanted, mirror, folder));
  const failures = [];
  for (const route of [...routes, () => fromUpstream(wanted, folder)]) {
    try {
      return route();
    } catch (error) {
      failures.push(error.message);
      rmSync(folder, { recursive: true, force: true });
    }
  }
  const causes = failures.join('\n');
  throw new Error(`the sources could not be fetched:\n${causes}\n${adviceFor(wanted)}`);
}

/** Returns the folder that holds a folder for each library, fetching them if need be. */
export async function sourcesFolder(wanted = libraries) {
  if (!process.env.TFX_SOURCES) {
    const pins = wanted.map(({ commit, patches }) => commit + (patches?.sha256 ?? ''));
    const name = `sources-${sha256Of(pins.join()).slice(0, 8)}`;
    return installOnce(join(cache, name), (folder) => fetchAll(wanted, folder));
  }
  const folder = resolve(process.env.INIT_CWD ?? '', process.env.TFX_SOURCES);
  const missing = wanted.find(({ name }) => !existsSync(join(folder, name)));
  if (missing) throw new Error(`${folder} holds no ${missing.name}. ${adviceFor(wanted)}`);
  return folder;
}
