// Usage: npm test [-- SUITE...], where a suite is a key of `suites` below.
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { runChecks } from './lib/checks.js';
import { compile, configureTests } from './lib/cmake.js';
import { main, run } from './lib/commands.js';
import { root } from './lib/paths.js';
import { nodeWithRelaxedSimd, toolchainEnvironment } from './lib/toolchain.js';

const onStdout = { stdio: 'inherit' };

async function runCTests(instructions) {
  const folder = await configureTests(instructions);
  await compile(folder, ['all']);
  const args = ['--test-dir', folder, '--output-on-failure', '--no-tests=error'];
  const env = await toolchainEnvironment();
  run('ctest', [...args, '--parallel', availableParallelism()], { ...onStdout, env });
}

/** Runs the test files directly inside a folder. tests/js/support/settings.js reads `settings`. */
async function runJsTests(folder, settings = {}) {
  const files = readdirSync(join(root, folder)).filter((file) => file.endsWith('.test.js'));
  const isRelaxed = settings.TFX_VARIANT === 'relaxed-simd';
  const [node, ...flags] = isRelaxed ? await nodeWithRelaxedSimd() : [process.execPath];
  const args = [...flags, '--test', '--test-reporter=spec', ...files.map((f) => join(folder, f))];
  run(node, args, { ...onStdout, env: { ...process.env, ...settings } });
}

const kernelTests = (TFX_VARIANT, more) => () => runJsTests('tests/js', { TFX_VARIANT, ...more });

/** Each folder in tests/js is a suite that runs once. */
const folders = readdirSync(join(root, 'tests/js'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && entry.name !== 'support')
  .map(({ name }) => name);

const suites = {
  'c-relaxed': () => runCTests('relaxed'),
  'c-simd128': () => runCTests('simd128'),
  relaxed: kernelTests('relaxed-simd'),
  simd128: kernelTests('simd128'),
  eager: kernelTests('relaxed-simd', { TFX_DEFER: '0' }),
  threads: kernelTests('relaxed-simd', { TFX_THREADS: '2' }),
  split: kernelTests('simd128', { TFX_THREADS: '2', TFX_SPLIT: '1' }),
  ...Object.fromEntries(folders.map((name) => [name, () => runJsTests(join('tests/js', name))])),
};

const onlyWhenNamed = ['git-install'];

await main(() => runChecks(suites, process.argv.slice(2), onlyWhenNamed));
