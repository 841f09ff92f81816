// Usage: npm test [-- [--all] [--matrix] SUITE...], where a suite is a key of `suites` below.
// --all adds the slow suites, and --matrix adds the C tests that carry that label.
import { readdirSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { runChecks } from './lib/checks.js';
import { compile, configureTests } from './lib/cmake.js';
import { main, run } from './lib/commands.js';
import { newestNodeProgram, wideVectorsFlag } from './lib/engines.js';
import { root } from './lib/paths.js';
import { kernelTestFiles, kernelTestFolders, testFiles } from './lib/test-files.js';
import { nodeWithRelaxedSimd, toolchainEnvironment } from './lib/toolchain.js';

/** These run only when they are named, or with --all. */
const slowSuites = [
  'c-simd128',
  'eager',
  'split',
  'newest-node',
  'wide',
  'arm64',
  'bun',
  'git-install',
  'libraries',
  'tfjs-node',
  'codecs',
];

const onStdout = { stdio: 'inherit' };

async function runCTests(instructions, withMatrix) {
  const folder = await configureTests(instructions);
  await compile(folder, ['all']);
  const args = ['--test-dir', folder, '--output-on-failure', '--no-tests=error'];
  if (!withMatrix) args.push('-LE', 'matrix');
  const env = await toolchainEnvironment();
  run('ctest', [...args, '--parallel', availableParallelism()], { ...onStdout, env });
}

function runJsTests([node, ...flags], files, variables) {
  const args = [...flags, '--test', '--test-reporter=spec', ...files];
  run(node, args, { ...onStdout, env: { ...process.env, ...variables } });
}

/** Runs the kernel tests under settings that tests/js/support/settings.js reads. */
async function runKernelTests(TFX_VARIANT, settings) {
  const node = TFX_VARIANT === 'relaxed-simd' ? await nodeWithRelaxedSimd() : [process.execPath];
  // Node leaves one core idle by default, which on two cores doubles the time.
  const concurrency = `--test-concurrency=${availableParallelism()}`;
  runJsTests([...node, concurrency], kernelTestFiles(), { TFX_VARIANT, ...settings });
}

/** `lifecycle` and `simd128` run the same files on the Node that runs this script. */
async function runOnNewestNode() {
  const node = await newestNodeProgram();
  const files = [...testFiles('tests/js/lifecycle'), 'tests/js/runtime/faults.test.js'];
  runJsTests([node], files, { PATH: dirname(node) + delimiter + process.env.PATH });
}

/** V8 joins vectors only in optimised code, which small tests would otherwise never reach. */
async function runWithWideVectors() {
  const node = [await newestNodeProgram(), wideVectorsFlag, '--no-liftoff'];
  const concurrency = `--test-concurrency=${availableParallelism()}`;
  runJsTests([...node, concurrency], kernelTestFiles(), { TFX_WIDE: '1' });
}

/** Each other folder in tests/js is a suite that runs once. */
const folderSuites = readdirSync(join(root, 'tests/js'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && ![...kernelTestFolders, 'support'].includes(entry.name))
  .map(({ name }) => [name, () => runJsTests([process.execPath], testFiles(`tests/js/${name}`))]);

const suites = (withMatrix) => ({
  'c-relaxed': () => runCTests('relaxed', withMatrix),
  'c-simd128': () => runCTests('simd128', withMatrix),
  relaxed: () => runKernelTests('relaxed-simd'),
  simd128: () => runKernelTests('simd128'),
  threads: () => runKernelTests('relaxed-simd', { TFX_THREADS: '2' }),
  eager: () => runKernelTests('relaxed-simd', { TFX_DEFER: '0' }),
  split: () => runKernelTests('simd128', { TFX_THREADS: '2', TFX_SPLIT: '1' }),
  'newest-node': runOnNewestNode,
  wide: runWithWideVectors,
  ...Object.fromEntries(folderSuites),
});

await main(() => {
  const { values, positionals } = parseArgs({
    options: { all: { type: 'boolean' }, matrix: { type: 'boolean' } },
    allowPositionals: true,
  });
  return runChecks(suites(values.matrix), positionals, values.all ? [] : slowSuites);
});
