import { test } from 'node:test';
import { runKernel, tf } from '../support/backend.js';
import { check, checkRefusal, exact, sweep } from '../support/differential.js';
import { Random, sizeOf } from '../support/random.js';

/** Both sides of a vector, an unrolled step, a long row, each chunk and each strip of columns. */
const edges = [2, 3, 4, 5, 8, 9, 15, 16, 17, 32, 33, 63, 64, 65, 129, 256, 257, 512, 513, 1025];

function drawShape(random) {
  const rank = random.pick([1, 2, 2, 3, 3, 4, 8]);
  const shape = random.shape(rank, 1, rank > 4 ? 2 : 5);
  for (let stretched = 0; stretched < 2; stretched++) {
    const length = random.pick(edges);
    if (sizeOf(shape) * length < 6000) shape[random.int(0, rank - 1)] = length;
  }
  return shape;
}

const drawAxes = (random, shape) =>
  random.chance(0.1) ? null : [...shape.keys()].filter(() => random.chance());

function sweepReduction(name, dtypes, range, tolerance) {
  sweep(name, 90, (random) => {
    const shape = drawShape(random);
    const special = random.pick([0, 0, 0.01]);
    const x = random.tensor(shape, random.pick(dtypes), { ...range, special });
    const [axes, keepDims] = [drawAxes(random, shape), random.chance()];
    return { axes, inputs: [x], run: (input) => tf[name](input, axes, keepDims), tolerance };
  });
}

const realTypes = ['float32', 'float32', 'int32', 'bool'];
const wholeRange = { low: -(2 ** 31), high: 2 ** 31 - 1 };

sweepReduction('sum', realTypes, { low: 0, high: 2 ** 28 });
sweepReduction('mean', realTypes, {});
sweepReduction('max', realTypes, wholeRange);
sweepReduction('min', realTypes, wholeRange);
sweepReduction('prod', ['float32'], { low: 0.97, high: 1.03 });

sweep('all and any', 60, (random) => {
  const shape = drawShape(random);
  const axes = drawAxes(random, shape);
  const run = (x) => [tf.all(tf.less(x, 0.99), axes), tf.any(tf.greater(x, 0.99), axes)];
  return { axes, inputs: [random.tensor(shape)], run };
});

const data = (shape, dtype, values) => ({ shape, dtype, values });

test('an int32 product wraps exactly', () => {
  const random = new Random(1);
  const values = random.list(70 * 17, () => 2 * random.int(0, 1e6) + 1);
  const multiply = (keep) => values.filter((_, at) => keep(at)).reduce((a, b) => Math.imul(a, b));
  check({
    inputs: [data([70, 17], 'int32', values)],
    run: (x) => [tf.prod(x), tf.prod(x, 0)],
    reference: () => [
      data([], 'int32', [multiply(() => true)]),
      data(
        [17],
        'int32',
        random.list(17, (column) => multiply((at) => at % 17 === column)),
      ),
    ],
  });
});

test('products and means survive partial results beyond float32', () => {
  check({ run: () => tf.prod([1e30, 1e30, 1e30, 1e-30, 1e-30, 1e-30]) });
  check({ run: () => tf.mean([3e38, 3e38, 3e38]) });
});

test('means keep their bound from the tiniest values to the largest, side by side', () => {
  const terms = [1e-38, -2e-38, 1e-30, 1, 1e30, 3e38, -3.4028234e38, Infinity, NaN].map(
    Math.fround,
  );
  const expected = data([terms.length], 'float32', terms);
  for (const length of [2, 3, 41, 1000, 2 ** 18 + 1]) {
    check({
      run: () => {
        const x = tf.tile(tf.tensor2d([terms]), [length, 1]);
        return [tf.mean(x, 0), tf.mean(tf.transpose(x), 1)];
      },
      reference: () => [expected, expected],
      tolerance: { absolute: 0, relative: 2e-6 },
    });
  }
});

test('an empty reduction gives the identity', () => {
  const identities = [
    ['sum', 'float32', 0],
    ['prod', 'float32', 1],
    ['mean', 'float32', NaN],
    ['max', 'float32', -Infinity],
    ['min', 'float32', Infinity],
    ['max', 'int32', -(2 ** 31)],
    ['min', 'int32', 2 ** 31 - 1],
    ['all', 'bool', 1],
    ['any', 'bool', 0],
  ];
  for (const [name, dtype, identity] of identities) {
    check({
      inputs: [data([3, 0, 2], dtype, [])],
      run: (x) => [tf[name](x, 1), tf[name](x, 2)],
      reference: () => [data([3, 2], dtype, Array(6).fill(identity)), data([3, 0], dtype, [])],
    });
  }
});

test('long sums stay accurate along every axis', () => {
  const [length, term] = [700001, Math.fround(0.7)];
  const three = (value) => data([3], 'float32', [value, value, value]);
  check({
    run: () => {
      const x = tf.fill([length, 3], term);
      const lastSum = tf.reshape(tf.slice(tf.cumsum(x), length - 1), [3]);
      return [tf.sum(x, 0), tf.sum(tf.reshape(x, [3, length]), 1), lastSum, tf.mean(x, 0)];
    },
    reference: () => [...Array(3).fill(three(length * term)), three(term)],
    tolerance: { absolute: 0, relative: 2e-6 },
  });
});

sweep('argMax and argMin', 150, (random) => {
  const shape = drawShape(random);
  const range = random.pick([
    { low: -2, high: 2 },
    { low: 2 ** 31 - 40, high: 2 ** 31 - 1 },
  ]);
  const x = random.tensor(shape, random.pick(realTypes), {
    ...range,
    special: random.pick([0, 0.2]),
  });
  const axis = random.int(-shape.length, shape.length - 1);
  return { axis, inputs: [x], run: (input) => [tf.argMax(input, axis), tf.argMin(input, axis)] };
});

sweep('softmax', 200, (random) => {
  const shape = [random.int(0, 9), random.chance() ? random.int(1, 35) : random.pick(edges)];
  const high = random.pick([1, 20, 1000]);
  const x = random.tensor(shape, 'float32', { low: -high, high, special: random.pick([0, 0.02]) });
  return { inputs: [x], run: tf.softmax, tolerance: { absolute: 1e-30, relative: 2e-6 } };
});

sweep('cumsum and cumprod', 80, (random) => {
  const shape = drawShape(random);
  const args = [random.int(0, shape.length - 1), random.chance(), random.chance()];
  const dtype = random.pick(realTypes);
  const range = dtype === 'int32' ? { low: -1, high: 1 } : { low: 0.5, high: 1.5 };
  const x = random.tensor(shape, dtype, { ...range, special: 0.005 });
  return {
    args,
    inputs: [x],
    run: (input) => [tf.cumsum(input, ...args), tf.cumprod(input, ...args)],
  };
});

test('cumsum is exact in int32 and takes a negative axis', () => {
  check({
    run: () => tf.cumsum(tf.tensor([[2 ** 30, 1, 2]], [1, 3], 'int32'), -1),
    reference: () => data([1, 3], 'int32', [2 ** 30, 2 ** 30 + 1, 2 ** 30 + 3]),
  });
});

sweep('localResponseNormalization and its gradient', 40, (random) => {
  const shape = [...random.shape(3, 1, 2), random.int(1, 13)];
  const args = [
    random.pick([0, 1, 2, 5, 1e9]),
    random.float(1, 2),
    random.float(0, 1),
    random.pick([0.5, 0.75, 2]),
  ];
  const normalize = (x) => tf.localResponseNormalization(x, ...args);
  const run = (x, dy) => [normalize(x), tf.grad(normalize)(x, dy)];
  return { args, inputs: [random.tensor(shape), random.tensor(shape)], run };
});

test('bad axes and dtypes are refused by name', () => {
  const x = () => tf.ones([2, 3]);
  checkRefusal(() => tf.sum(x(), 2), /^Sum: the axis/);
  checkRefusal(() => tf.max(x(), [0.5]), /^Max: the axis/);
  checkRefusal(() => tf.argMin(x(), -3), /^ArgMin: the axis/);
  checkRefusal(() => tf.cumsum(x(), 2), /^Cumsum: the axis/);
  checkRefusal(() => tf.prod(tf.complex(x(), x())), /^Prod: complex64/);
  checkRefusal(() => runKernel('Min', { x: tf.tensor(['a']) }), /^Min: .*string/);
  checkRefusal(() => runKernel('Softmax', { logits: x() }, { dim: 0 }), /^Softmax: dim/);
  checkRefusal(() => tf.localResponseNormalization(tf.ones([1, 1, 2]), -1), /^LRN: depthRadius/);
});

sweep('the mean of equal values is that value, to the bit', 150, (random) => {
  const shape = random.shape(random.int(1, 4), 1, 6);
  const axes = [...shape.keys()].filter(() => random.chance());
  if (axes.length > 0) shape[random.pick(axes)] = random.pick([3, 49, 384, 3000]);
  const kept = shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
  const values = random.tensor(kept, 'float32', { low: -100, high: 100 });
  const run = (x) => tf.mean(tf.broadcastTo(x, shape), axes, true);
  return { shape, axes, inputs: [values], run, reference: () => values, tolerance: exact };
});
