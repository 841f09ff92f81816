// JavaScriptCore, the engine of Safari, through Bun's own test runner.
import assert from 'node:assert/strict';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { bunProgram } from '../../../scripts/lib/engines.js';
import { checkout, execute } from '../support/node-process.js';

const bun = await bunProgram();

/** Each file gets a process of its own, as under Node. Bun reports on stderr. */
async function assertPasses(file, settings) {
  const args = ['test', '--only-failures', '--timeout=300000', join(checkout, file)];
  const { stderr } = await execute(bun, args, { env: { ...process.env, ...settings } });
  assert.match(stderr, /^ *[1-9]\d* pass$/m, 'no test ran');
  assert.doesNotMatch(stderr, /^ *\d+ (skip|todo)$/m);
}

const options = { concurrency: availableParallelism() };

/** What another engine can change: the vector loops that it compiles, its traps and its event loop. */
const files = {
  kernels: [
    'accuracy',
    'conv',
    'elementwise',
    'fft',
    'int8',
    'layout',
    'matmul',
    'pool',
    'pruned',
    'reduce',
    'resize',
    'streamed',
  ],
  planner: ['attention', 'norms'],
  runtime: ['faults', 'reads', 'size-limits'],
  models: ['models'],
};

// Safari has no relaxed SIMD, so this is the binary that its users get.
describe('SIMD128 on one thread', options, () => {
  for (const [folder, names] of Object.entries(files)) {
    for (const file of names.map((name) => `tests/js/${folder}/${name}.test.js`)) {
      test(file, () => assertPasses(file, { TFX_VARIANT: 'simd128' }));
    }
  }
});

describe("tfjs-core's specs", options, () => {
  const assertSpecsPass = (settings) =>
    assertPasses('tests/js/kernels/conformance.test.js', settings);
  test('relaxed SIMD', () => assertSpecsPass({ TFX_VARIANT: 'relaxed-simd' }));
  test('SIMD128, with every op split over two threads', () =>
    assertSpecsPass({ TFX_VARIANT: 'simd128', TFX_THREADS: '2', TFX_SPLIT: '1' }));
});
