// Arm64 under qemu must give x86-64's results to the bit, apart from the bits inside a NaN. The cpu
// backend is too slow there to be the reference, and the other suites check x86-64 against it.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, describe, test } from 'node:test';
import { deserialize } from 'node:v8';
import { armNode, newestNodeProgram } from '../../../scripts/lib/engines.js';
import { execute } from '../support/node-process.js';

const leastResultCount = 500;
const commands = { x64: [await newestNodeProgram()], arm64: await armNode() };
const folder = mkdtempSync(join(tmpdir(), 'xnnpack-arm64-'));
after(() => rmSync(folder, { recursive: true }));

async function resultsOn(processor, settings) {
  const file = join(folder, `${processor}-${settings.TFX_VARIANT}`);
  const [program, ...args] = [...commands[processor], 'tests/js/arm64/write-results.js', file];
  await execute(program, args, { env: { ...process.env, ...settings }, timeout: 1_800_000 });
  const saved = deserialize(readFileSync(file));
  assert.equal(saved.processor, processor);
  return saved.results;
}

/** Describes the first difference between two lists of tensors, if there is one. */
function difference(actual, expected) {
  const signature = (outputs) => outputs.map(({ dtype, shape }) => `${dtype}[${shape}]`).join();
  if (signature(actual) !== signature(expected)) {
    return `${signature(actual)}, not ${signature(expected)}`;
  }
  for (const [output, { values }] of expected.entries()) {
    const i = values.findIndex((value, j) => !Object.is(actual[output].values[j], value));
    if (i >= 0)
      return `value ${i} of output ${output} is ${actual[output].values[i]}, not ${values[i]}`;
  }
}

async function compare(t, settings) {
  const expected = await resultsOn('x64', settings);
  const actual = await resultsOn('arm64', settings);
  assert.deepEqual([...actual.keys()], [...expected.keys()]);
  assert.ok(expected.size >= leastResultCount, `only ${expected.size} cases ran`);
  const differences = [...expected].flatMap(([name, outputs]) => {
    const found = difference(actual.get(name), outputs);
    return found ? [`${name}: ${found}`] : [];
  });
  t.diagnostic(`${expected.size} cases, of which ${differences.length} differ`);
  assert.deepEqual(differences, []);
}

describe('Arm64 agrees with x86-64', { concurrency: true }, () => {
  test('relaxed SIMD on one thread', (t) => compare(t, { TFX_VARIANT: 'relaxed-simd' }));
  test('SIMD128, with every op split over two threads', (t) =>
    compare(t, { TFX_VARIANT: 'simd128', TFX_THREADS: '2', TFX_SPLIT: '1' }));
});
