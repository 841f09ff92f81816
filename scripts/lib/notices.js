import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { manifest, root } from './paths.js';
import { libraries, sourcesFolder } from './sources.js';
import { emscriptenSetting } from './toolchain.js';

const credits = `${manifest.name} ${manifest.version}, under ${manifest.license}.
Its WebAssembly holds parts of XNNPACK, Emscripten, musl and compiler-rt.
Their copyright notices and licences are in dist/THIRD_PARTY_NOTICES.txt of that package.`;

/** The first lines of each script and module, in the form that most minifiers keep. */
export const licenceBanner = `/*! @license ${credits.replaceAll('\n', '\n * ')} */`;

/** What travels with each copy of a binary. XNNPACK's licence asks for its whole text. */
export async function binaryNotice() {
  return `${credits}\n\n${readFileSync(join(await sourcesFolder(), 'xnnpack/LICENSE'))}`;
}

/** Homebrew keeps Emscripten in a folder named libexec, and moves its licence up beside that. */
export function emscriptenLicence(emscriptenRoot) {
  const places = ['LICENSE', '../LICENSE'].map((path) => join(emscriptenRoot, path));
  const found = places.find(existsSync);
  if (!found) throw new Error(`Emscripten's licence is at neither ${places.join(' nor ')}`);
  return found;
}

/** The package ships no licence file. Its own terms are ours, and one of its files bears Google's. */
export function protobufNotice() {
  const source = join(root, 'node_modules/@bufbuild/protobuf/dist/esm/wire/varint.js');
  const [header] = readFileSync(source, 'utf8').match(/^(\/\/.*\n)+/);
  const terms = 'Copyright Buf Technologies, Inc., under the Apache License, Version 2.0. In part:';
  const title = '@bufbuild/protobuf, in the JavaScript that reads ONNX files';
  return [title, `${terms}\n\n${header.replace(/^\/\/ ?/gm, '')}`];
}

/**
 * Gathers the licences of all that a package's binaries link, from the sources that they were built
 * of. `more` adds pairs of a title and a text.
 */
export async function writeNotices(folder = join(root, 'dist'), linked = libraries, more = []) {
  const sources = await sourcesFolder(linked);
  const emscripten = await emscriptenSetting('EMSCRIPTEN_ROOT');
  const licences = [
    ...linked.flatMap(({ name, repository, licences = ['LICENSE'] }) =>
      licences.map((file) => [repository, join(sources, name, file)]),
    ),
    ['Emscripten', emscriptenLicence(emscripten)],
    ['musl', join(emscripten, 'system/lib/libc/musl/COPYRIGHT')],
    ['compiler-rt', join(emscripten, 'system/lib/compiler-rt/LICENSE.TXT')],
  ];
  const texts = [...more, ...licences.map(([title, file]) => [title, readFileSync(file)])];
  const sections = texts.map(([title, text]) => `== ${title} ==\n\n${text}`);
  const preface = 'The WebAssembly binaries in this package contain the following software.\n';
  writeFileSync(join(folder, 'THIRD_PARTY_NOTICES.txt'), [preface, ...sections].join('\n'));
}
