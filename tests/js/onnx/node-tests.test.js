import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { heapTensorBytes } from '../../../common/onnx/runtimes.js';
import { nodeTests, runNodeTest } from './node-tests.js';
import { operatorTable, operatorTableFile } from './operator-table.js';

const tests = await nodeTests();
const results = [];
for (const each of tests) results.push({ ...each, ...(await runNodeTest(each)) });

const having = (...outcomes) => results.filter(({ outcome }) => outcomes.includes(outcome));
const described = ({ name, detail }) => `${name}: ${detail}`;

test("none of ONNX's node tests gives a wrong value", () => {
  assert.equal(tests.length, 1370);
  assert.deepEqual(having('wrong').map(described), []);
  assert.ok(having('passed').length >= 1200, `only ${having('passed').length} pass`);
});

test('what is lacking is refused at create, unless only the value of an input asks for it', () => {
  const late = having('failed').filter(({ detail }) => !detail.includes('training mode'));
  assert.deepEqual(late.map(described), []);
});

for (const [fedCount, constants] of [
  [1, 'all inputs but the first'],
  [0, 'all inputs'],
]) {
  test(`the same tests pass with ${constants} as constants`, async () => {
    const faults = [];
    for (const each of having('passed')) {
      const result = await runNodeTest(each, fedCount);
      if (result.outcome !== 'passed') faults.push(described({ ...each, ...result }));
    }
    assert.deepEqual(faults, []);
  });
}

test('released sessions leave no tensor behind', async () => {
  assert.equal(await heapTensorBytes(), 0);
});

test('the page of operators is up to date', async () => {
  const page = readFileSync(operatorTableFile, 'utf8');
  assert.ok(page === (await operatorTable(results)), 'run `npm run docs`');
});
