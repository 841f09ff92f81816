// Usage: npm test [-- [--all] [--matrix] SUITE...], where a suite is a key of `suites` below.
// --all adds the slow suites, and --matrix adds the C tests that carry that label.
import { readdirSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { chooseChecks } from './lib/checks.js';
import { announce, main } from './lib/commands.js';
import { newestNodeProgram, wideVectorsFlag } from './lib/engines.js';
import { runJobs } from './lib/jobs.js';
import { root } from './lib/paths.js';
import { kernelTestFiles, kernelTestFolders, testFiles } from './lib/test-files.js';
import { nodeWithRelaxedSimd } from './lib/toolchain.js';

/** These run only when they are named, or with --all. They start first, the longest at the top. */
const slowSuites = [
  'git-install',
  'arm64',
  'libraries',
  'tfjs-node',
  'transformers',
  'onnx-hub',
  'onnxruntime',
  'codecs',
  'c-simd128',
  'bun',
  'wide',
  'eager',
  'newest-node',
];

/** These test the runtime, whose code is the same for both instruction sets. */
const cRuntimeTests = '^(jobs|fuzz|allocations|replay|head_start|program_traces|repeated_traces)';

function cTests(instructions, withMatrix, ...filters) {
  if (!withMatrix) filters.push('-LE', 'matrix');
  return [{ command: [process.execPath, 'scripts/test-c.js', instructions, ...filters] }];
}

const testFlags = ['--test', '--test-reporter=spec'];

/** One job for each file. tests/js/support/settings.js reads the variables. */
function jsTests(node, files, variables) {
  return files.map((file) => ({ file, command: [...node, ...testFlags, file], variables }));
}

const withRelaxedSimd = async (files, variables) =>
  jsTests(await nodeWithRelaxedSimd(), files, { TFX_VARIANT: 'relaxed-simd', ...variables });

/** What a setting changes if it changes when work runs, and not how a kernel computes. */
const programTestFiles = () => [
  ...testFiles('tests/js/runtime'),
  ...testFiles('tests/js/models'),
  'tests/js/planner/random-programs.test.js',
  'tests/js/planner/random-clients.test.js',
  'tests/js/kernels/conformance.test.js',
];

/** `lifecycle` and `simd128` run the same files on the Node that runs this script. */
async function onNewestNode() {
  const node = await newestNodeProgram();
  const files = [...testFiles('tests/js/lifecycle'), 'tests/js/runtime/faults.test.js'];
  return jsTests([node], files, { PATH: dirname(node) + delimiter + process.env.PATH });
}

/** V8 joins vectors only in optimised code, which small tests would otherwise never reach. */
async function withWideVectors() {
  const node = [await newestNodeProgram(), wideVectorsFlag, '--no-liftoff'];
  return jsTests(node, kernelTestFiles(), { TFX_WIDE: '1' });
}

/** One job, as each of these files may take gigabytes. */
const underPressure = () => [
  {
    command: [
      process.execPath,
      '--test-concurrency=1',
      ...testFlags,
      ...testFiles('tests/js/pressure'),
    ],
  },
];

/** Each other folder in tests/js is a suite that runs once. */
const folderSuites = readdirSync(join(root, 'tests/js'), { withFileTypes: true })
  .filter((entry) => entry.isDirectory() && ![...kernelTestFolders, 'support'].includes(entry.name))
  .map(({ name }) => [name, () => jsTests([process.execPath], testFiles(`tests/js/${name}`))]);

/** Each suite gives its jobs. The short jobs come last, so that no core waits at the end. */
const suites = (withMatrix) => ({
  'c-relaxed': () => cTests('relaxed', withMatrix),
  'c-simd128': () => cTests('simd128', withMatrix, '-E', cRuntimeTests),
  ...Object.fromEntries(folderSuites),
  pressure: underPressure,
  'newest-node': onNewestNode,
  wide: withWideVectors,
  threads: () => withRelaxedSimd(programTestFiles(), { TFX_THREADS: '2' }),
  eager: () => withRelaxedSimd(programTestFiles(), { TFX_DEFER: '0' }),
  relaxed: () => withRelaxedSimd(kernelTestFiles()),
  simd128: () =>
    jsTests([process.execPath], kernelTestFiles(), {
      TFX_VARIANT: 'simd128',
      TFX_THREADS: '2',
      TFX_SPLIT: '1',
    }),
});

function report(names, ended) {
  for (const name of names) {
    const seconds = ended.reduce((sum, job) => sum + (job.suite === name ? job.seconds : 0), 0);
    announce(`The jobs of ${name} took ${Math.round(seconds)} s`);
  }
  const failed = ended.filter((job) => !job.hasPassed).map((job) => job.title);
  if (failed.length > 0) throw new Error(`these failed:\n${failed.join('\n')}`);
  announce(`Passed: ${names.join(', ')}`);
}

await main(async () => {
  const { values, positionals } = parseArgs({
    options: { all: { type: 'boolean' }, matrix: { type: 'boolean' } },
    allowPositionals: true,
  });
  const all = suites(values.matrix);
  const inOrder = [...new Set([...slowSuites, ...Object.keys(all)])];
  const names = chooseChecks(inOrder, positionals, values.all ? [] : slowSuites);
  const jobs = [];
  for (const suite of names) {
    for (const job of await all[suite]()) {
      jobs.push({ ...job, suite, title: job.file ? `${suite}, ${job.file}` : suite });
    }
  }
  report(names, await runJobs(jobs));
});
