import assert from 'node:assert/strict';
import { test } from 'node:test';
import { disposeRecordings, jit, whyNotReplayed } from 'tfjs-backend-xnnpack';
import { tf } from '../support/backend.js';
import { checkPattern, noise, repeat } from '../support/jit.js';
import { printedPlans } from '../support/plans.js';

const badIndex = /GatherV2: the index value 20 is not in \[0, 15\]/;
const positions = (value) => tf.fill([12], value);
const lookUp = (table, x) => tf.gather(table, tf.cast(tf.mul(x, 2), 'int32'));

/** Gives `work` a function that has been recorded, and checks that nothing is left afterwards. */
async function withReplay(makeFunction, work) {
  const before = tf.memory().tensorBytes;
  tf.engine().startScope();
  const fn = jit(makeFunction(tf.range(0, 16)));
  repeat(3, (call) => fn(positions(call)));
  assert.equal(whyNotReplayed(fn), null);
  await work(fn);
  tf.engine().endScope();
  tf.disposeVariables();
  await tf.time(() => {});
  disposeRecordings(fn);
  assert.equal(tf.memory().tensorBytes, before);
}

const gathering = (table) => (x) => tf.tidy(() => tf.neg(lookUp(table, x)));

test('gathers and scatters follow computed indices', () =>
  checkPattern('..RRR', ({ jit, see }) => {
    const fn = jit((x) => {
      const best = tf.argMax(x, 1);
      const cells = tf.stack([tf.range(0, 12, 1, 'int32'), best], 1);
      return [tf.gather(x, best), tf.scatterND(cells, tf.gatherND(x, cells), x.shape)];
    });
    repeat(5, (call) => see(fn(noise([12, 12], call))));
  }));

test('indices that take little work are checked at the call', () =>
  withReplay(gathering, (fn) => assert.throws(() => fn(positions(10)), badIndex)));

/** The indices come at the end of much work, so the call does not wait for them. */
const gatheringLate = (table) => (x) =>
  tf.tidy(() => lookUp(table, tf.max(tf.tile(tf.expandDims(x), [8192, 1]), 0)));

test('a late check does not cut the plan in two', () =>
  withReplay(gatheringLate, (fn) => {
    const x = positions(1);
    const lines = printedPlans(() => fn(x).dataSync());
    assert.equal(lines.filter((line) => / plan: .*steps/.test(line)).length, 1, lines.join('\n'));
  }));

test('a late check throws at every use of the result, and at no other', () =>
  withReplay(gatheringLate, async (fn) => {
    const [bad, good] = [fn(positions(10)), fn(positions(1))];
    assert.equal(good.dataSync()[0], 2);
    for (const tensor of [bad, tf.reshape(bad, [12]), bad]) {
      assert.throws(() => tf.sum(tensor), badIndex);
      assert.throws(() => fn(tensor), badIndex);
      assert.throws(() => tensor.dataSync(), badIndex);
      await assert.rejects(tensor.data(), badIndex);
    }
    assert.equal(fn(positions(2)).dataSync()[0], 4);
  }));

test('a variable refuses a result that fails its late check, and keeps its values', () =>
  withReplay(gatheringLate, (fn) => {
    const variable = tf.tidy(() => tf.variable(tf.fill([12], 7)));
    assert.throws(() => variable.assign(fn(positions(10))), badIndex);
    assert.throws(() => tf.variable(fn(positions(10))), badIndex);
    assert.deepEqual(Object.values(tf.engine().registeredVariables), [variable]);
    assert.equal(variable.dataSync()[0], 7);
    variable.assign(fn(positions(3)));
    assert.equal(variable.dataSync()[0], 6);
  }));

test('a bad index in an argument throws at the call', () =>
  withReplay(
    (table) => (x) => tf.gather(table, tf.cast(x, 'int32')),
    (fn) => {
      const indices = (value) => tf.tensor(Array(12).fill(value), [12], 'int32');
      repeat(3, (call) => fn(indices(call)));
      assert.throws(() => fn(indices(20)), badIndex);
    },
  ));

test('a bad index throws before any variable changes', () => {
  let total;
  const accumulating = (table) => {
    total = tf.variable(tf.zeros([12]));
    return (x) => tf.tidy(() => total.assign(tf.add(tf.add(total, 1), gatheringLate(table)(x))));
  };
  return withReplay(accumulating, (fn) => {
    const before = total.arraySync();
    assert.throws(() => fn(positions(10)), badIndex);
    assert.deepEqual(total.arraySync(), before);
  });
});

test('a read that yields throws too', async () => {
  const square = noise([400, 400], 0);
  const fn = jit((x) =>
    tf.tidy(() => {
      const zero = tf.mul(tf.max(tf.matMul(tf.matMul(tf.add(square, x), square), square)), 0);
      return tf.gather(tf.range(0, 16), tf.cast(tf.reshape(tf.add(zero, x), [1]), 'int32'));
    }),
  );
  const run = (index) => tf.tidy(() => fn(tf.scalar(index)));
  for (const index of [1, 2, 3]) assert.deepEqual([...(await run(index).data())], [index]);
  await assert.rejects(run(20).data(), badIndex);
});
