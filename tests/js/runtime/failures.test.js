// A lack of memory belongs to the tensors that depend on the step that met it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { deferred } from '../support/plans.js';
import { tooLarge } from '../support/random-programs.js';

const outOfMemory = /out of memory/;
const size = 1 << 16;
const last = (tensor) => tensor.dataSync().at(-1);
const doomed = (x) => tf.add(x, tf.max(tooLarge()));
const pending = (work) => deferred(() => tf.tidy(work));

function failureTest(name, body) {
  test(name, async () => {
    const x = tf.tensor(new Float32Array(size).fill(2));
    tf.dispose([await body(x), x]);
    const { numTensors, tensorBytes, pendingOps } = tf.memory();
    assert.deepEqual([numTensors, tensorBytes, pendingOps], [0, 0, 0]);
  });
}

failureTest('other work goes on while a failed tensor is held', async (x) => {
  const failed = pending(() => doomed(x));
  await assert.rejects(failed.data(), outOfMemory);
  const many = pending(() => Array.from({ length: 3000 }).reduce((y) => tf.neg(y), x));
  assert.equal(last(many), 2);
  await tf.time(() => tf.tidy(() => void tf.square(x)));
  assert.throws(() => failed.dataSync(), outOfMemory);
  return [failed, many];
});

failureTest("a failure is not reported to another's timer or read", async (x) => {
  const failed = pending(() => doomed(x));
  await tf.time(() => {});
  const other = pending(() => tf.square(x));
  assert.equal((await other.data())[0], 4);
  return [failed, other];
});

failureTest('the other outputs of a call are whole, whichever is read first', async (x) => {
  const heads = () =>
    pending(() => {
      const trunk = tf.square(x);
      return [tf.neg(trunk), doomed(trunk), tf.add(trunk, 1)];
    });
  const [first, second] = [heads(), heads()];
  assert.throws(() => first[1].dataSync(), outOfMemory);
  assert.deepEqual([first[0], first[2], second[2], second[0]].map(last), [-4, 5, 5, -4]);
  await assert.rejects(second[1].data(), outOfMemory);
  return [first, second];
});

failureTest('what depends on a failed tensor fails, at its read or at its call', async (x) => {
  const failed = pending(() => doomed(x));
  const [before, sibling] = pending(() => {
    const trunk = tf.square(x);
    return [tf.add(trunk, failed), tf.neg(trunk)];
  });
  await assert.rejects(failed.data(), outOfMemory);
  assert.equal(last(sibling), -4);
  await assert.rejects(before.data(), outOfMemory);
  assert.throws(() => tf.neg(failed), /Neg: out of memory/);
  return [failed, before, sibling];
});

failureTest('work that fails gives back what it had computed on the way', async (x) => {
  const failed = pending(() => {
    const parts = [1, 2, 3].map((scale) => tf.tile(tf.mul(x, scale), [scale]));
    return tf.concat([...parts, doomed(x)]);
  });
  assert.throws(() => failed.dataSync(), outOfMemory);
  assert.ok(tf.memory().tensorBytes < 4 * size + 100);
  return failed;
});

failureTest('work that fails after using up a large input keeps its place', async () => {
  const [failed, whole] = pending(() => {
    const trunk = tf.cumsum(tf.tensor(new Float32Array(1 << 24), [2, 1 << 23]), 0);
    return [doomed(trunk), tf.max(trunk)];
  });
  for (let attempt = 0; attempt < 2; attempt++) assert.throws(() => failed.dataSync(), outOfMemory);
  assert.equal(last(whole), 0);
  return [failed, whole];
});

const steps = {
  'from its old value': (variable) => doomed(variable),
  'from another tensor': (_, x) => doomed(x),
};

for (const [name, step] of Object.entries(steps)) {
  failureTest(`a variable keeps its value if an assignment ${name} fails`, async (x) => {
    const variable = pending(() => tf.variable(tf.square(x)));
    pending(() => variable.assign(tf.add(variable, 1)));
    for (let i = 0; i < 3; i++) pending(() => variable.assign(step(variable, x)));
    // This runs all three, and so each has failed before the first read.
    await tf.time(() => {});
    await assert.rejects(variable.data(), /out of memory.*keep their earlier values/);
    assert.equal(last(variable), 5);
    return variable;
  });
}

failureTest("a new variable never gets a disposed one's value", async (x) => {
  const [old, value] = [tf.variable(x), pending(() => doomed(x))];
  old.dispose();
  const variable = tf.variable(value);
  for (let read = 0; read < 2; read++) assert.throws(() => variable.dataSync(), outOfMemory);
  return [variable, value];
});

failureTest('an optimiser goes on after a step that ran out of memory', async (x) => {
  const weight = tf.variable(x);
  const optimizer = tf.train.sgd(0.25);
  const step = (input) => {
    const scale = pending(input);
    const loss = deferred(() => optimizer.minimize(() => tf.sum(tf.mul(weight, scale)), true));
    return loss.data().finally(() => tf.dispose([loss, scale]));
  };
  await step(() => tf.clone(x));
  await assert.rejects(
    step(() => doomed(x)),
    outOfMemory,
  );
  await step(() => tf.clone(x));
  assert.equal(last(weight), 1);
  optimizer.dispose();
  return weight;
});
