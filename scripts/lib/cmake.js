import { rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { capture, probe, run } from './commands.js';
import { root } from './paths.js';
import { sourcesFolder } from './sources.js';
import { unlessStamped } from './stamp.js';
import { emscriptenSetting, nodeWithRelaxedSimd, toolchainEnvironment } from './toolchain.js';

/** Configures build/NAME with the given CMake variables, if they changed, and returns its path. */
export async function configure(name, variables, project = root) {
  const env = await toolchainEnvironment();
  const folder = join(root, 'build', name);
  const all = { CMAKE_BUILD_TYPE: 'Release', TFX_SOURCES_DIR: await sourcesFolder(), ...variables };
  const generator = probe('ninja', ['--version'], { env }) ? 'Ninja' : 'Unix Makefiles';
  const definitions = Object.entries(all).map(([variable, value]) => `-D${variable}=${value}`);
  const args = ['cmake', '-S', project, '-B', folder, '-G', generator, ...definitions];
  const compiler = await emscriptenSetting('EMSCRIPTEN_ROOT');
  await unlessStamped(join(folder, 'configured'), [compiler, ...args].join(), () => {
    // CMake's cache would hold on to an earlier compiler or generator.
    rmSync(join(folder, 'CMakeCache.txt'), { force: true });
    capture('emcmake', args, { env });
  });
  return folder;
}

/** Configures the C tests for 'relaxed' or 'simd128'. */
export async function configureTests(instructions) {
  return configure(`tests-${instructions}`, {
    TFX_RELAXED: instructions === 'relaxed',
    TFX_TESTS: true,
    CMAKE_CROSSCOMPILING_EMULATOR: (await nodeWithRelaxedSimd()).join(';'),
  });
}

export async function compile(folder, targets) {
  const args = ['--build', folder, '--parallel', availableParallelism(), '--target', ...targets];
  run('cmake', args, { env: await toolchainEnvironment() });
}
