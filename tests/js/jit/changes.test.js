// Seeded twins, one plain and one under jit, get the same calls and the same changes between calls.
// The fields that change are found by walking the plain twin, and not taken from any list.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { disposeRecordings, jit, whyNotReplayed } from 'tfjs-backend-xnnpack';
import { tf } from '../support/backend.js';
import { assertSame, toData } from '../support/differential.js';
import { Random } from '../support/random.js';
import { functionSubject, graphSubject, layersSubject } from './subjects.js';

const changesPerSeed = 6;

/** The paths to all numbers, booleans, tensors and activations, grouped by class and field. */
function fieldsOf(root) {
  const groups = new Map();
  const reached = new Map([[root, { path: [], group: '' }]]);
  for (const [object, outer] of reached) {
    for (const [name, value] of Object.entries(object)) {
      const path = [...outer.path, name];
      const group = Array.isArray(object) ? outer.group : `${object.constructor?.name}.${name}`;
      if (
        /number|boolean/.test(typeof value) ||
        value instanceof tf.Tensor ||
        name === 'activation'
      ) {
        groups.set(group, [...(groups.get(group) ?? []), path]);
      }
      const isWalked = typeof value === 'object' && value && !(value instanceof tf.Tensor);
      if (isWalked && !reached.has(value)) reached.set(value, { path, group });
    }
  }
  return [...groups.values()];
}

/** Returns what undoes the change, if anything can. */
function changeField(root, path, random) {
  const owner = path.slice(0, -1).reduce((object, name) => object?.[name], root);
  const name = path.at(-1);
  const old = owner?.[name];
  const set = (object, key, value) => {
    const before = object[key];
    object[key] = value;
    return () => {
      object[key] = before;
    };
  };
  if (typeof old === 'boolean') return set(owner, name, !old);
  if (typeof old === 'number') {
    return set(owner, name, Number.isInteger(old) ? old + 1 : random.pick([0, old / 2, 0.4]));
  }
  if (name === 'activation') {
    return set(
      owner,
      name,
      new (tf.serialization.SerializationMap.getMap().classNameMap.softsign[0])(),
    );
  }
  if (!old || old.isDisposed) return undefined;
  const other = () => tf.cast(tf.add(old, random.pick([1, -1])), old.dtype);
  if (!(old instanceof tf.Variable)) {
    owner[name] = other();
    return old.dispose();
  }
  if (random.chance()) return set(old, 'trainable', !old.trainable);
  return random.chance(0.8) ? old.assign(other()) : old.dispose();
}

async function outcome(t, subject, method, seed, isFaulty) {
  const random = new Random(seed);
  const draws = t.mock.method(Math, 'random', () => random.next());
  try {
    const results = await subject.calls[method](random, isFaulty);
    return [results].flat(2).map((x) => toData(x instanceof tf.Tensor ? x : tf.scalar(x)));
  } catch {
    return null;
  } finally {
    draws.mock.restore();
  }
}

async function compareCall(t, twins, ...call) {
  const expected = await outcome(t, twins[0], ...call);
  const actual = await outcome(t, twins[1], ...call);
  assert.equal(actual?.length, expected?.length, 'only one of the twins threw');
  const [wanted, got] = twins.map(({ variables }) =>
    variables.filter((v) => !v.isDisposed).map(toData),
  );
  for (const [index, data] of [...(expected ?? []), ...wanted].entries()) {
    assertSame([...(actual ?? []), ...got][index], data, { absolute: 1e-4, relative: 1e-4 });
  }
}

/** Returns how many of its changes came straight after a replay. */
async function runSeed(t, makeSubject, seed, log) {
  const twins = [(target) => target, jit].map((transform) => {
    const random = new Random(seed);
    const draws = t.mock.method(Math, 'random', () => random.next());
    const subject = makeSubject(random, transform);
    draws.mock.restore();
    return subject;
  });
  const random = new Random(~seed);
  const method = random.pick(Object.keys(twins[0].calls));
  const compare = (isFaulty) => compareCall(t, twins, method, random.int(0, 1e9), isFaulty);
  let afterReplay = 0;
  log.push(method);
  for (let round = 0; round < changesPerSeed; round++) {
    let isReplayed = false;
    for (let call = 0; call < 4 && !isReplayed; call++) {
      await compare(false);
      isReplayed = /^(null|only the graph up to)/.test(whyNotReplayed(twins[1].target));
    }
    afterReplay += isReplayed;
    const path = random.pick(random.pick(fieldsOf(twins[0].root)));
    const name = random.pick([...Object.keys(twins[0].changes), 'a fault']);
    const [isField, changeSeed] = [random.chance(0.7), random.int(0, 1e9)];
    log.push(isField ? path.join('.') : name);
    const undo = twins.map(({ root, changes }) =>
      isField
        ? changeField(root, path, new Random(changeSeed))
        : changes[name]?.(new Random(changeSeed)),
    );
    await compare(!isField && name === 'a fault');
    for (const action of undo) action?.();
  }
  await compare(false);
  disposeRecordings(twins[1].target);
  return afterReplay;
}

const kinds = {
  'a LayersModel': [layersSubject, 60],
  'a training step': [functionSubject, 40],
  'a GraphModel': [graphSubject, 30],
};
for (const [name, [makeSubject, seeds]] of Object.entries(kinds)) {
  test(`${name} under jit follows every change between its calls`, async (t) => {
    t.mock.method(console, 'warn', () => {});
    const failures = [];
    let afterReplay = 0;
    for (let seed = 0; seed < seeds; seed++) {
      const log = [];
      tf.engine().startScope();
      try {
        afterReplay += await runSeed(t, makeSubject, seed, log);
      } catch (error) {
        failures.push(
          `seed ${seed}, ${log[0]} after ${log.at(-1)}: ${error.message.split('\n')[0]}`,
        );
      }
      tf.engine().endScope();
      tf.disposeVariables();
    }
    assert.deepEqual(failures, []);
    assert.ok(
      afterReplay > (seeds * changesPerSeed) / 2,
      `only ${afterReplay} changes met a replay`,
    );
  });
}
