// js/ops against a program builder, as a way in without TensorFlow.js uses them. The cpu backend is
// the oracle.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onCpu, tf } from '../support/backend.js';
import { Fn, Op, ops, ProgramBuilder } from '../support/core.js';
import { assertSame, evaluate } from '../support/differential.js';
import { Random, sizeOf } from '../support/random.js';

const { runtime } = tf.backend();

/** `lower` gets the builder and the inputs. Returns the program and the specs of its outputs. */
function compile(inputs, lower) {
  const builder = new ProgramBuilder(runtime);
  try {
    const specs = [lower(builder, ...inputs.map((spec) => builder.input(spec)))].flat();
    return { program: builder.build(specs), specs };
  } finally {
    builder.dispose();
  }
}

function replay({ program, specs }, inputs) {
  const inputIds = inputs.map(({ values, dtype }) => runtime.create(values, values.length, dtype));
  const { ids, checks } = program.replay(runtime, inputIds);
  try {
    for (const check of checks) check.verify();
    return specs.map(({ shape, dtype }, index) => {
      return { shape, dtype, values: [...runtime.read(ids[index], 0, sizeOf(shape), dtype)] };
    });
  } finally {
    for (const check of checks) check.abandon();
    for (const id of [...inputIds, ...ids]) runtime.release(id);
  }
}

const upload = (builder, { values, shape, dtype }) => builder.upload(values, shape, dtype);
const assertNothingIsLeft = () => assert.equal(tf.memory().tensorBytes, 0);

/** Each draws the inputs, the weights, a lowering, and the same in TensorFlow.js. */
const cases = {
  'a convolution over a sequence, with a filter that is transposed once'(random) {
    const [size, strides, from, to] = random.shape(4, 1, 4);
    const pad = [random.int(0, 2), random.int(0, 2)];
    return {
      inputs: [[random.int(1, 3), random.int(size, 20), from]],
      weights: [random.tensor([to, from, size])],
      lower: (builder, x, w) =>
        ops.conv(builder, 'dense', x, ops.transpose(builder, w, [2, 1, 0]), {
          strides,
          pad: [pad],
        }),
      expect: (x, w) =>
        tf.conv1d(tf.pad(x, [[0, 0], pad, [0, 0]]), tf.transpose(w), strides, 'valid'),
    };
  },
  'a transposed convolution over a sequence'(random) {
    const [batch, length, size, strides, from, to] = random.shape(6, 1, 4);
    const width = (length - 1) * strides + size;
    const sliding = { strides, pad: 'valid' };
    return {
      inputs: [[batch, length, from]],
      weights: [random.tensor([size, to, from])],
      lower: (builder, x, w) =>
        ops.convTranspose(builder, 'dense', x, w, [batch, width, to], sliding),
      expect(x, w) {
        const [image, filter] = [tf.expandDims(x, 1), tf.expandDims(w, 0)];
        const y = tf.conv2dTranspose(image, filter, [batch, 1, width, to], [1, strides], 'valid');
        return tf.squeeze(y, [1]);
      },
    };
  },
  'pools over a sequence'(random) {
    const size = random.int(2, 4);
    const strides = random.int(1, size);
    const asImage = (pool, x) =>
      tf.squeeze(pool(tf.expandDims(x, 1), [1, size], [1, strides], 'same'), [1]);
    return {
      inputs: [random.shape(3, 1, 9)],
      lower(builder, x) {
        const geometry = ops.slideWindow(x.shape, size, { strides, pad: 'same' });
        return [ops.maxPool(builder, x, geometry), ops.avgPool(builder, x, geometry)];
      },
      expect: (x) => [asImage(tf.maxPool, x), asImage(tf.avgPool, x)],
    };
  },
  'outputs that are an input, a constant, or one result twice'(random) {
    const [rows, depth, columns] = random.shape(3, 1, 12);
    return {
      inputs: [[rows, depth], [columns]],
      weights: [random.tensor([depth, columns])],
      lower(builder, x, bias, w) {
        const y = ops.binary(builder, ops.matMul(builder, x, w), bias, Fn.add);
        return [y, x, ops.sum(builder, w, 0), ops.softmax(builder, y), y];
      },
      expect(x, bias, w) {
        const y = tf.add(tf.matMul(x, w), bias);
        return [y, x, tf.sum(w, 0), tf.softmax(y), y];
      },
    };
  },
};

for (const [name, draw] of Object.entries(cases)) {
  test(name, () => {
    for (let seed = 0; seed < 40; seed++) {
      const random = new Random(seed);
      const { inputs, weights = [], lower, expect } = draw(random);
      const drawInputs = () => inputs.map((shape) => random.tensor(shape));
      const compiled = compile(drawInputs(), (builder, ...given) =>
        lower(builder, ...given, ...weights.map((weight) => upload(builder, weight))),
      );
      for (const given of [drawInputs(), drawInputs()]) {
        const expected = onCpu(() => evaluate(expect, [...given, ...weights]));
        const actual = replay(compiled, given);
        assert.equal(actual.length, expected.length, `seed ${seed}`);
        for (const [index, output] of actual.entries()) assertSame(output, expected[index]);
      }
      compiled.program.dispose(runtime);
      assertNothingIsLeft();
    }
  });
}

const indices = (...values) => ({ shape: [values.length], dtype: 'int32', values });
const table = { shape: [3], dtype: 'float32', values: [10, 20, 30] };

test('each replay checks the indices that it is given', () => {
  const compiled = compile([indices(0, 0)], (builder, given) => {
    builder.kernelName = 'Lookup';
    return ops.gather(builder, upload(builder, table), given);
  });
  assert.throws(() => replay(compiled, [indices(1, 3)]), /Lookup: the index value 3 is not in/);
  assert.deepEqual(replay(compiled, [indices(2, 0)])[0].values, [30, 10]);
  compiled.program.dispose(runtime);
  assertNothingIsLeft();
});

test('a builder refuses at once what a replay could not run safely', () => {
  const refuses = (input, lower, message) => {
    assert.throws(() => compile([input], lower), message);
    assertNothingIsLeft();
  };
  refuses(table, (builder, x) => ops.gather(builder, x, upload(builder, indices(5))), /value 5/);
  refuses(table, (builder, x) => ops.topK(builder, x, 4), Error);
  refuses(table, (builder, x) => builder.read(x), /must be a constant/);
  const counts = { shape: [1, 4], dtype: 'int32' };
  refuses(counts, (builder, x) => builder.run(Op.bincount, [x], counts), /must be a constant/);
});

test('a builder reads what depends on constants alone', () => {
  const builder = new ProgramBuilder(runtime);
  const [values, places] = ops.topK(builder, upload(builder, table), 2);
  assert.deepEqual([...builder.read(places)], [2, 1]);
  assert.deepEqual([...builder.read(ops.sum(builder, values))], [50]);
  builder.dispose();
  assertNothingIsLeft();
});
