// Compares the backend with cpu or a naive reference. Tensors here are plain data,
// `{ shape, dtype, values }`, so that each backend makes its own:
//
//   sweep('add', 200, (random) => {
//     const shape = random.shape(3);
//     return { inputs: [random.tensor(shape), random.tensor(shape)], run: tf.add };
//   });
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { inspect } from 'node:util';
import { onCpu, tf } from './backend.js';
import { Random } from './random.js';

export function toTensor({ shape, dtype = 'float32', values }) {
  if (dtype !== 'complex64') return tf.tensor(values, shape, dtype);
  const part = (offset) => values.filter((_, index) => index % 2 === offset);
  return tf.complex(tf.tensor(part(0), shape), tf.tensor(part(1), shape));
}

export function toData(tensor) {
  return { shape: tensor.shape, dtype: tensor.dtype, values: Array.from(tensor.dataSync()) };
}

const asList = (result) => (result.shape ? [result] : Object.values(result));

/** Calls `run` on the current backend, and returns each of its results as data. */
export function evaluate(run, inputs = []) {
  let results;
  tf.tidy(() => {
    const outputs = tf.tidy(() => run(...inputs.map(toTensor)));
    results = asList(outputs).map(toData);
  });
  return results;
}

/**
 * Shape, dtype, integers, strings, NaN and infinities must be equal. Other floats may differ by
 * `absolute + relative * |expected|`.
 */
export function assertSame(actual, expected, { absolute = 1e-5, relative = 1e-5 } = {}) {
  assert.deepEqual(actual.shape, expected.shape);
  assert.equal(actual.dtype, expected.dtype ?? 'float32');
  assert.equal(actual.values.length, expected.values.length);
  const isFloat = actual.dtype === 'float32' || actual.dtype === 'complex64';
  for (let i = 0; i < expected.values.length; i++) {
    const [got, want] = [actual.values[i], expected.values[i]];
    const agrees =
      isFloat && Number.isFinite(want)
        ? Math.abs(got - want) <= absolute + relative * Math.abs(want)
        : got === want || Object.is(got, want);
    if (!agrees) assert.fail(`value ${i} of [${actual.shape}] is ${got}, not ${want}`);
  }
}

export const exact = { absolute: 0, relative: 0 };

/** Returns what `work` returns, and fails if it leaves a tensor or a data id behind. */
export function withoutLeaks(work) {
  const counts = () => ({ tensors: tf.memory().numTensors, dataIds: tf.backend().numDataIds() });
  const before = counts();
  const result = work();
  assert.deepEqual(counts(), before, 'tensors leaked');
  return result;
}

/**
 * Checks one case. `run` takes the inputs as tensors and returns a tensor, a list or a map of them.
 * `reference` does the same on data; without one, cpu is the reference.
 */
export function check({ inputs = [], run, reference, tolerance }) {
  const expected = reference ? asList(reference(...inputs)) : onCpu(() => evaluate(run, inputs));
  const actual = withoutLeaks(() => evaluate(run, inputs));
  assert.equal(actual.length, expected.length);
  for (const [index, result] of actual.entries()) assertSame(result, expected[index], tolerance);
}

/** Checks that `run` throws an Error that matches, which a trap does not, and leaks nothing. */
export function checkRefusal(run, message) {
  withoutLeaks(() => assert.throws(() => evaluate(run), { name: 'Error', message }));
}

function summary({ inputs = [], run, reference, ...details }) {
  const operands = inputs.map(({ dtype, shape }) => `${dtype}[${shape}]`).join(' ');
  return `${operands} ${inspect(details, { depth: 4, breakLength: Infinity })}`;
}

/**
 * Gives `checkCase` each of `count` cases, drawn by `draw(random)` from its own seed. A failure
 * prints the seed and any extra fields of the case. TFX_SEED=n runs that seed alone.
 */
export function forEachSeed(name, count, draw, checkCase) {
  const { TFX_SEED } = process.env;
  for (const seed of TFX_SEED ? [Number(TFX_SEED)] : Array(count).keys()) {
    const random = new Random([...name].reduce(hashCharacter, seed));
    const drawn = draw(random);
    try {
      checkCase(drawn, random);
    } catch (cause) {
      throw new Error(`TFX_SEED=${seed}: ${summary(drawn)}: ${cause.message}`, { cause });
    }
  }
}

/** A test that `check`s so many drawn cases. */
export function sweep(name, count, draw) {
  test(name, () => forEachSeed(name, count, draw, check));
}

const hashCharacter = (hash, character) => (Math.imul(hash, 31) + character.charCodeAt(0)) | 0;
