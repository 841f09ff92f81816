import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './paths.js';
import { libraries, sourcesFolder } from './sources.js';
import { emscriptenSetting } from './toolchain.js';

/** Gathers the licences of all that the binaries link, from the sources that they were built of. */
export async function writeNotices() {
  const sources = await sourcesFolder();
  const emscripten = await emscriptenSetting('EMSCRIPTEN_ROOT');
  const licences = [
    ...libraries.map(({ name, repository }) => [repository, join(sources, name, 'LICENSE')]),
    ['Emscripten', join(emscripten, 'LICENSE')],
    ['musl', join(emscripten, 'system/lib/libc/musl/COPYRIGHT')],
    ['compiler-rt', join(emscripten, 'system/lib/compiler-rt/LICENSE.TXT')],
  ];
  const sections = licences.map(([title, file]) => `== ${title} ==\n\n${readFileSync(file)}`);
  const preface = 'The WebAssembly binaries in this package contain the following software.\n';
  writeFileSync(join(root, 'dist/THIRD_PARTY_NOTICES.txt'), [preface, ...sections].join('\n'));
}
