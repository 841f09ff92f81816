// The image codecs of packages/tfjs-node, which are a CMake project and a wasm module of their own.
import { copyFileSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { compile, configure } from './cmake.js';
import { announce } from './commands.js';
import { installOnce } from './lock.js';
import { writeNotices } from './notices.js';
import { cache, filesIn, root } from './paths.js';
import { codecLibraries, sourcesFolder } from './sources.js';
import { hashOf } from './stamp.js';
import { emscriptenSetting } from './toolchain.js';

export const codecsProject = 'packages/tfjs-node/codecs';

export async function configureCodecs({ sanitized }) {
  const variables = { TFX_SOURCES_DIR: await sourcesFolder(codecLibraries), TFX_TESTS: sanitized };
  return configure(sanitized ? 'codecs-tests' : 'codecs', variables, join(root, codecsProject));
}

async function compileModule() {
  announce('Compiling the image codecs');
  const folder = await configureCodecs({ sanitized: false });
  await compile(folder, ['codecs']);
  return join(folder, 'codecs.wasm');
}

/** The codecs seldom change, so every clone shares one build of the same inputs. */
async function cachedModule() {
  // The name of that folder says nothing of what it holds.
  if (process.env.TFX_SOURCES) return compileModule();
  const tools = [await sourcesFolder(codecLibraries), await emscriptenSetting('EMSCRIPTEN_ROOT')];
  const folder = join(cache, `codecs-${hashOf(filesIn(codecsProject), tools).slice(0, 16)}`);
  await installOnce(folder, async () => {
    const module = await compileModule();
    mkdirSync(folder);
    copyFileSync(module, join(folder, 'codecs.wasm'));
  });
  return join(folder, 'codecs.wasm');
}

/** Emscripten's Neon header is SIMDe, whose licence stands only in the header's own comments. */
async function simdeLicence() {
  const emscripten = await emscriptenSetting('EMSCRIPTEN_ROOT');
  const header = readFileSync(join(emscripten, 'system/include/compat/arm_neon.h'), 'utf8');
  return header.match(/\/\* SPDX-License-Identifier: MIT.*?\*\//s)[0];
}

/** Writes the module, and the notices of what it contains, into a package's folder. */
export async function buildCodecs(folder) {
  copyFileSync(await cachedModule(), join(folder, 'codecs.wasm'));
  await writeNotices(folder, codecLibraries, [
    ['IJG', 'This software is based in part on the work of the Independent JPEG Group.\n'],
    ['SIMDe', `${await simdeLicence()}\n`],
  ]);
}
