// Engines whose faults or permissions once stopped the backend.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bunProgram, denoProgram } from '../../../scripts/lib/engines.js';
import { execute } from '../support/node-process.js';

async function growHeapIn(program, ...args) {
  const { stdout } = await execute(program, [...args, 'tests/js/hosts/grow-heap.js']);
  const { heaps, ...outcome } = JSON.parse(stdout);
  assert.ok(heaps > 5, `the heap had only ${heaps} sizes`);
  return outcome;
}

test("Bun 1.3.5, which has Safari 26.2's engine, keeps its threads as the heap grows", async () => {
  assert.deepEqual(await growHeapIn(await bunProgram('1.3.5')), { threads: 3, wrong: 0 });
});

test('Deno needs no permission', async () => {
  const outcome = await growHeapIn(await denoProgram(), 'run', '--no-prompt', '--no-lock');
  assert.deepEqual(outcome, { threads: 3, wrong: 0 });
});
