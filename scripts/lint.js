// Usage: npm run lint [-- CHECK...]. Needs clang-format and clang-tidy 14 or later on PATH.
import { execFile } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { runChecks } from './lib/checks.js';
import { configureTests } from './lib/cmake.js';
import { codecsProject, configureCodecs } from './lib/codecs.js';
import { main, run } from './lib/commands.js';
import { generateSources } from './lib/generate.js';
import { checkLayers } from './lib/layers.js';
import { filesIn, root } from './lib/paths.js';
import { publishingChecks } from './lib/publishing.js';
import { emscriptenSetting } from './lib/toolchain.js';

const cFilesIn = (...folders) => folders.flatMap(filesIn).filter((file) => /\.[ch]$/.test(file));
const backendFiles = cFilesIn('src', 'tests', 'cmake');
const codecFiles = cFilesIn(codecsProject);
const cFiles = [...backendFiles, ...codecFiles];

/** The arguments for each file: the flags of its build in `folder`, and what emcc adds. */
async function tidyJobs(folder, files) {
  const sysroot = join(await emscriptenSetting('CACHE'), 'sysroot');
  const added = ['--target=wasm32-unknown-emscripten', `--sysroot=${sysroot}`];
  const args = ['--quiet', '-p', folder, ...added.map((flag) => `--extra-arg=${flag}`)];
  return files.filter((file) => file.endsWith('.c')).map((file) => [...args, file]);
}

async function tidy() {
  const queue = [
    // SIMD128, as clang-tidy 14 knows no relaxed SIMD.
    ...(await tidyJobs(await configureTests('simd128'), backendFiles)),
    ...(await tidyJobs(await configureCodecs({ sanitized: true }), codecFiles)),
  ];
  const findings = [];
  const work = async () => {
    for (let args = queue.pop(); args !== undefined; args = queue.pop()) {
      await promisify(execFile)('clang-tidy', args, { cwd: root }).catch((error) =>
        findings.push(error.stdout || error.message),
      );
    }
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
  if (findings.length > 0) throw new Error(`clang-tidy found:\n${findings.join('')}`);
}

const checks = {
  biome: () => run('npx', ['biome', 'check', '--error-on-warnings']),
  tsc: () => run('npx', ['tsc']),
  'tsc-tfjs-node': () => run('npx', ['tsc', '--project', 'packages/tfjs-node']),
  'tsc-onnxruntime': () => run('npx', ['tsc', '--project', 'packages/onnxruntime']),
  'clang-format': () => run('clang-format', ['--dry-run', '--Werror', ...cFiles]),
  'clang-tidy': tidy,
  layers: checkLayers,
  ...publishingChecks,
};

await main(() => {
  generateSources();
  return runChecks(checks, process.argv.slice(2));
});
