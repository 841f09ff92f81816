import { test } from 'node:test';
import { onCpu, runKernel, tf } from '../support/backend.js';
import { check, checkRefusal, evaluate, sweep } from '../support/differential.js';
import { transposeCase } from '../support/finite-differences.js';
import { coordinates, flatIndex, isInside } from '../support/naive.js';
import { Random } from '../support/random.js';

/** Both sides of one vector, of four and of eight. */
const channelEdges = [1, 2, 3, 4, 5, 8, 15, 16, 17, 32, 53];

/** Draws a window that fits. cpu needs it square for a numeric pad. */
function drawPooling(random, spatial, { square = random.chance(0.4), pads = [0, 1, 2] } = {}) {
  const perAxis = (most) =>
    square ? Array(spatial).fill(random.int(1, most)) : random.shape(spatial, 1, most);
  const size = perAxis(spatial === 2 ? 4 : 3);
  // In three dimensions, cpu's 'same' pads by a negative amount if the stride exceeds the window.
  const strides = perAxis(3).map((stride, axis) =>
    spatial === 3 ? Math.min(stride, size[axis]) : stride,
  );
  // cpu takes any window of one cell that keeps the shape for an identity.
  const pad = random.pick(['same', 'valid', ...(square && size[0] > 1 ? pads : [])]);
  const rounding =
    typeof pad === 'number' ? random.pick([undefined, 'floor', 'round', 'ceil']) : undefined;
  const lengths = size.map((length) => length + random.int(0, spatial === 2 ? 5 : 2));
  // An image one cell wide is turned on its side.
  if (!square && random.chance(0.15)) {
    size[spatial - 1] = strides[spatial - 1] = lengths[spatial - 1] = 1;
  }
  const shape = [random.int(1, 2), ...lengths, random.pick(channelEdges)];
  return { shape, args: [size, strides, pad, rounding] };
}

const drawImages = (random, shape, dtype = 'float32') =>
  random.tensor(shape, dtype, {
    special: random.pick([0, 0.1]),
    low: -(2 ** 31),
    high: 2 ** 31 - 1,
  });

for (const [name, spatial] of [
  ['maxPool', 2],
  ['maxPool3d', 3],
]) {
  sweep(name, 100, (random) => {
    const { shape, args } = drawPooling(random, spatial);
    const dtype = spatial === 2 ? random.pick(['float32', 'float32', 'int32', 'bool']) : 'float32';
    const x = drawImages(random, shape, dtype);
    return { args, inputs: [x], run: (input) => tf[name](input, ...args) };
  });
}

for (const [name, spatial] of [
  ['avgPool', 2],
  ['avgPool3d', 3],
]) {
  sweep(name, 100, (random) => {
    const { shape, args } = drawPooling(random, spatial);
    const x = random.tensor(shape, 'float32', { special: random.pick([0, 0.03]) });
    return { args, inputs: [x], run: (input) => tf[name](input, ...args) };
  });
}

/** Runs `work` with a path forced wherever it applies. */
function withPath(path, work) {
  const { runtime } = tf.backend();
  runtime.setSwitches(path.replace(/^| /g, '$&+'));
  try {
    const result = work();
    for (const tensor of [result].flat()) tensor.dataSync();
    return result;
  } finally {
    runtime.setSwitches('');
  }
}

/** A case that takes the path here, and has cpu for its reference. */
const onPath = (path, run) => ({
  path,
  run: (x) => withPath(path, () => run(x)),
  reference: (x) => onCpu(() => evaluate(run, [x])),
});

const maxPaths = ['xnnpack_max_pool', 'direct_max_pool'];
const averagePaths = [
  'xnnpack_avg_pool',
  'direct_avg_pool',
  'separable_avg_pool',
  'separable_avg_pool xnnpack_avg_pool',
];

for (const [name, paths] of [
  ['maxPool', maxPaths],
  ['avgPool', averagePaths],
]) {
  sweep(`every path of ${name}, with NaN and infinities`, 250, (random) => {
    const spatial = random.pick([2, 2, 3]);
    const { shape, args } = drawPooling(random, spatial);
    const x = random.tensor(shape, 'float32', { special: random.pick([0, 0.03, 0.5]) });
    const pool = tf[spatial === 2 ? name : `${name}3d`];
    return { args, inputs: [x], ...onPath(random.pick(paths), (input) => pool(input, ...args)) };
  });

  sweep(`every path of ${name}, with large windows`, 40, (random) => {
    const size = random.shape(2, 4, 13);
    const args = [size, random.pick([1, 2, size]), random.pick(['same', 'valid'])];
    const shape = [1, ...size.map((side) => side + random.pick([0, 9])), random.pick([1, 3, 17])];
    const x = random.tensor(shape, 'float32', { special: random.pick([0, 0.004]) });
    return {
      args,
      inputs: [x],
      ...onPath(random.pick(paths), (input) => tf[name](input, ...args)),
    };
  });

  test(`every path of ${name}, on a sequence long enough to be cut into strips`, () => {
    const x = new Random(1).tensor([1, 2, 9000, 5]);
    for (const path of paths) {
      check({ inputs: [x], ...onPath(path, (input) => tf[name](input, [2, 15], 1, 'same')) });
    }
  });
}

test('average pools keep their bound for any size of window and of values', () => {
  const windows = [
    [2, 2],
    [8, 16],
    [3, 43],
    [32, 32],
    [25, 41],
    [48, 45],
  ];
  for (const magnitude of [1e-38, 1e-20, 0.7, 1e20, 3e38]) {
    const x = new Random(1).tensor([1, 48, 45, 3], 'float32', { low: 0.99, high: 1 });
    x.values = x.values.map((value) => Math.fround(value * magnitude));
    const run = (input) => windows.map((size) => tf.avgPool(input, size, 16, 'valid'));
    for (const path of averagePaths) {
      check({ inputs: [x], ...onPath(path, run), tolerance: { absolute: 0, relative: 2e-6 } });
    }
  }
});

test('an average of huge values does not disturb one of tiny values beside it', () => {
  const values = Array.from({ length: 36 * 2 }, (_, index) => (index % 2 ? 3e38 : 1e-38));
  const x = { shape: [1, 6, 6, 2], values };
  for (const path of averagePaths) {
    const run = (input) => [5, 6].map((size) => tf.avgPool(input, size, 1, 'valid'));
    check({ inputs: [x], ...onPath(path, run), tolerance: { absolute: 0, relative: 2e-6 } });
  }
});

/** Distinct weights for each output, so that a gradient shows where each one went. */
const gradientsOf = (forward) =>
  tf.grads((...inputs) => {
    const y = forward(...inputs);
    return tf.sum(tf.mul(y, tf.reshape(tf.range(1, y.size + 1), y.shape)));
  });

sweep('the gradient of maxPool', 30, (random) => {
  const { shape, args } = drawPooling(random, 2);
  args.pop();
  const x = { ...random.tensor(shape.with(-1, random.int(1, 5)), 'int32'), dtype: 'float32' };
  const run = (input) => gradientsOf((images) => tf.maxPool(images, ...args))([input]);
  return { args, inputs: [x], run };
});

sweep('the gradient of an average pool is its transpose', 60, (random) => {
  const spatial = random.pick([2, 2, 3]);
  const { shape, args } = drawPooling(random, spatial, { pads: [0] });
  const run = (x) => tf[spatial === 2 ? 'avgPool' : 'avgPool3d'](x, ...args);
  return { args, ...transposeCase(random, shape, run) };
});

test('pool gradients of an image that is cut into strips and pieces', () => {
  const random = new Random(1);
  check(transposeCase(random, [1, 3, 9000, 5], (x) => tf.avgPool(x, [2, 15], [1, 2], 'same')));
  // Every window of a rising sequence takes its last value.
  const length = 2 ** 21 + 5;
  const run = () => {
    const x = tf.reshape(tf.range(0, length), [1, 1, length, 1]);
    const dx = tf.grad((input) => tf.maxPool(input, [1, 2], 1, 'valid'))(x);
    return tf.sum(tf.squaredDifference(dx, tf.minimum(x, 1)));
  };
  check({ run, reference: () => ({ shape: [], values: [0] }) });
});

test('a window of one cell follows its stride and padding', () => {
  check({
    inputs: [{ shape: [2, 2, 1], values: [1, 2, 3, 4] }],
    run: (x) => [tf.pool(x, 1, 'max', 1, 1, 2), tf.pool(x, 1, 'avg', 1, 1, 2)],
    reference: () =>
      [-Infinity, NaN].map((none) => ({ shape: [2, 2, 1], values: [none, none, none, 4] })),
  });
});

test('gradients follow the rounding mode, which cpu loses', () => {
  const shape = [1, 3, 3, 1];
  check({
    inputs: [{ shape, values: [1, 2, 3, 4, 5, 6, 7, 8, 9] }],
    run: (x) => [tf.avgPool, tf.maxPool].map((pool) => tf.grad((y) => pool(y, 2, 2, 0, 'ceil'))(x)),
    reference: () => [
      { shape, values: [0.25, 0.25, 0.5, 0.25, 0.25, 0.5, 0.5, 0.5, 1] },
      { shape, values: [0, 0, 0, 0, 1, 1, 0, 1, 1] },
    ],
  });
});

test('the gradient of maxPool3d finds the maximum of an oblong window', () => {
  const x = { shape: [1, 1, 2, 3, 1], values: [1, 2, 3, 9, 5, 6] };
  check({
    inputs: [x],
    run: tf.grad((input) => tf.maxPool3d(input, [1, 2, 3], 1, 'valid')),
    reference: () => ({ ...x, values: [0, 0, 0, 1, 0, 0] }),
  });
});

function outputGeometry(length, size, stride, pad) {
  if (pad !== 'same') {
    const before = pad === 'valid' ? 0 : pad;
    return { before, count: Math.floor((length + 2 * before - size) / stride) + 1 };
  }
  const count = Math.ceil(length / stride);
  return { before: Math.max(0, (count - 1) * stride + size - length) >> 1, count };
}

function naiveArgmaxPool(x, size, strides, pad, includeBatch) {
  const [rows, columns] = [0, 1].map((axis) =>
    outputGeometry(x.shape[axis + 1], size[axis], strides[axis], pad),
  );
  const shape = [x.shape[0], rows.count, columns.count, x.shape[3]];
  const cells = coordinates(size);
  const winners = coordinates(shape).map(([batch, row, column, channel]) => {
    let best = { value: x.dtype === 'float32' ? -Infinity : 0, index: -1 };
    for (const [y, z] of cells) {
      const at = [
        batch,
        row * strides[0] - rows.before + y,
        column * strides[1] - columns.before + z,
        channel,
      ];
      const value = isInside(x.shape, at) ? x.values[flatIndex(x.shape, at)] : NaN;
      if (Number.isNaN(value) || (best.index >= 0 && value <= best.value)) continue;
      best = { value, index: flatIndex(x.shape, includeBatch ? at : at.with(0, 0)) };
    }
    return best;
  });
  return [
    { shape, dtype: x.dtype, values: winners.map(({ value }) => value) },
    { shape, dtype: 'int32', values: winners.map(({ index }) => index) },
  ];
}

sweep('maxPoolWithArgmax', 200, (random) => {
  const {
    shape,
    args: [size, strides],
  } = drawPooling(random, 2);
  const args = [size, strides, random.pick(['same', 'valid', 0, 1, 2]), random.chance()];
  const low = random.pick([-(2 ** 31), -3, 2 ** 31 - 4]);
  const dtype = random.pick(['float32', 'float32', 'int32', 'bool']);
  const x = random.tensor(shape, dtype, {
    low,
    high: low + 3,
    special: random.pick([0, 0.2, 0.9]),
  });
  const run = (input) => tf.maxPoolWithArgmax(input, ...args);
  return { args, inputs: [x], run, reference: () => naiveArgmaxPool(x, ...args) };
});

sweep('dilation2d and its gradients', 50, (random) => {
  const size = random.shape(2, 1, 3);
  const args = [random.shape(2, 1, 2), random.pick(['same', 'valid']), random.shape(2, 1, 2)];
  const shape = [random.int(1, 2), ...random.shape(2, 5, 7), random.int(1, 6)];
  const wholeFloats = (dims) => ({ ...random.tensor(dims, 'int32'), dtype: 'float32' });
  const dilate = (x, filter) => tf.dilation2d(x, filter, ...args);
  const run = (x, filter) => [
    dilate(x, filter),
    dilate(tf.cast(x, 'int32'), tf.cast(filter, 'int32')),
    ...gradientsOf(dilate)([x, filter]),
  ];
  return { args, inputs: [wholeFloats(shape), wholeFloats([...size, shape[3]])], run };
});

test('empty images and batches pool as on cpu', () => {
  for (const shape of [
    [0, 4, 4, 2],
    [1, 0, 4, 2],
    [1, 4, 4, 0],
    [1, 7, 2, 2],
  ]) {
    const pools = (x, pad) => [tf.maxPool(x, 3, 2, pad), tf.avgPool(x, 3, 2, pad)];
    check({ run: () => [...pools(tf.ones(shape), 'same'), ...pools(tf.ones(shape), 2)] });
  }
});

test('a window far larger than the image costs no more than the image', () => {
  const x = new Random(1).tensor([1, 3, 3, 2]);
  const run = (input) => [tf.maxPool(input, 40000, 1, 'same'), tf.avgPool(input, 40000, 1, 'same')];
  check({ inputs: [x], run });
});

test('bad windows are refused by name', () => {
  const x = () => tf.ones([1, 4, 4, 1]);
  const attrs = { filterSize: 2, strides: 1, pad: 'valid' };
  const refusals = [
    ['MaxPool', { filterSize: 0 }, /window size must be positive/],
    ['MaxPool', { pad: 'full' }, /pad must be/],
    ['MaxPool', { filterSize: 2 ** 31, pad: 'same' }, /window/],
    ['MaxPool', { filterSize: 2 ** 32 + 1, pad: 'same' }, /window/],
    ['AvgPool', { strides: [1, -1] }, /strides must be positive/],
    ['AvgPool', { filterSize: 9 }, /does not fit/],
    ['MaxPoolWithArgmax', { strides: 1.5 }, /strides must be positive/],
    ['MaxPool3D', {}, /rank 5/],
  ];
  for (const [name, changes, cause] of refusals) {
    const message = new RegExp(`^${name}: .*${cause.source}`);
    checkRefusal(() => runKernel(name, { x: x() }, { ...attrs, ...changes }), message);
  }
  checkRefusal(() => tf.maxPoolWithArgmax(tf.complex(x(), x()), 2, 1, 'same'), /complex64/);
  for (const name of ['MaxPoolGrad', 'AvgPoolGrad']) {
    checkRefusal(
      () => runKernel(name, { dy: tf.ones([1, 2, 2, 1]), input: x() }, attrs),
      /dy must be/,
    );
  }
});
