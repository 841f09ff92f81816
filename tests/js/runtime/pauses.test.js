// Every op can pause on any shape. This looks at the cycles that a plan states, and at no clock.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runKernel, tf } from '../support/backend.js';
import { deferred } from '../support/plans.js';

const longestRangeStatistic = 4;
/** LONGEST_RANGE_CYCLES, with room for items that do not divide evenly. */
const mostCycles = 2 * (4 << 20);
const huge = 1 << 26;
/** For inputs whose values are checked at the call, and so have to be computed. */
const large = 1 << 22;

// These stay pending, so only the plan costs time.
const x = (...shape) => tf.fill(shape, 1);
const ints = (...shape) => tf.fill(shape, 0, 'int32');

/** One row, one column, and a few of either. */
const matrices = [
  [1, huge],
  [huge, 1],
  [4, huge / 4],
  [huge / 4, 4],
  [huge >> 10, 1 << 10],
];
/** One row, one column, one pixel, one value for each image, and one channel. */
const images = [
  [1, 1, huge, 1],
  [1, huge, 1, 1],
  [1, 1, huge / 16, 16],
  [1, 1, 1, 1 << 20],
  [huge, 1, 1, 1],
  [1, 1 << 13, 1 << 13, 1],
  [1, 1 << 9, 1 << 9, 1 << 8],
];
/** Each is an input and a filter's height and width. The last ones have one output pixel. */
const windows = [
  [
    [1, 1, huge / 16, 1],
    [1, 2049],
  ],
  [
    [1, huge / 16, 1, 1],
    [2049, 1],
  ],
  [
    [1, 3, huge / 256, 32],
    [3, 3],
  ],
  [
    [1, 3, huge / 256, 32],
    [1, 1],
  ],
  [
    [1, 1 << 12, 1 << 12, 1],
    [5, 5],
  ],
  [
    [1, 4, 4, 1 << 12],
    [3, 3],
  ],
  [
    [1, 1, huge / 4, 1],
    [1, huge / 4],
  ],
  [
    [1, 1 << 8, 1 << 8, 1 << 8],
    [1 << 8, 1 << 8],
  ],
];
/** Rows, depth and columns. */
const products = [
  [1, huge, 1],
  [24, huge / 32, 24],
  [1, huge / 64, 64],
  [64, huge / 64, 1],
  [1, 64, huge / 64],
  [huge / 64, 64, 1],
  [huge, 1, 1],
  [1, 1, huge],
  [1 << 13, 1, 1 << 13],
  [2, 1 << 13, 1 << 13],
  [1 << 11, 1 << 13, 1 << 11],
];

const alongEachAxis = (op) => (shape) => [0, 1].map((axis) => op(x(...shape), axis));
function withGradients(op, ...inputs) {
  const y = op(...inputs);
  return [y, ...tf.grads(op)(inputs, x(...y.shape))];
}

const resizes = (op) => (shape) => {
  const [batch, height, width, channels] = shape;
  return [
    ...withGradients((image) => op(image, [height, width], false, true), x(...shape)),
    ...withGradients((image) => op(image, [1, 1]), x(...shape)),
    ...withGradients((image) => op(image, [height, width]), x(batch, 1, 1, channels)),
  ];
};
const pools =
  (op) =>
  ([shape, window]) =>
    withGradients((a) => op(a, window, 1, 'valid'), x(...shape));
const filters =
  (op, outputs) =>
  ([shape, window]) =>
    withGradients((a, b) => op(a, b, 1, 'valid'), x(...shape), x(...window, shape[3], outputs));
const segments = ([rows, width]) =>
  [1, rows].map((count) => tf.unsortedSegmentSum(x(rows, width), ints(rows), count));
const once = [[]];

const cases = {
  elementwise: [matrices, ([r, c]) => [tf.erf(x(r, c)), tf.pow(tf.abs(x(r, 1)), tf.abs(x(c)))]],
  complex: [once, () => tf.real(tf.complex(x(huge), x(huge)))],
  matMul: [
    products,
    ([m, k, n]) => [
      tf.matMul(x(m, k), x(k, n)),
      tf.matMul(x(k, m), x(k, n), true),
      tf.matMul(x(m, k), x(n, k), false, true),
      tf.matMul(ints(m, k), ints(k, n)),
    ],
  ],
  conv2d: [
    windows,
    ([shape, window]) =>
      [1, 4].map((outputs) => tf.conv2d(x(...shape), x(...window, shape[3], outputs), 1, 'valid')),
  ],
  // With the last two, the input's gradient would be a convolution of 10^14 products or more.
  "conv2d's gradients": [
    windows.slice(0, -2),
    (shapes) => [1, 4].flatMap((outputs) => filters(tf.conv2d, outputs)(shapes)),
  ],
  depthwiseConv2d: [windows, filters(tf.depthwiseConv2d, 1)],
  maxPool: [windows, pools(tf.maxPool)],
  avgPool: [windows, pools(tf.avgPool)],
  layout: [
    matrices,
    (shape) => [
      tf.transpose(x(...shape)),
      tf.reverse(x(...shape)),
      tf.tile(tf.abs(x(...shape)), [1, 2]),
      ...alongEachAxis((a, axis) => tf.concat([a, a], axis))(shape),
      tf.pad(x(...shape), [
        [0, 1],
        [1, 0],
      ]),
      tf.mirrorPad(
        x(...shape),
        [
          [0, 1],
          [1, 0],
        ],
        'symmetric',
      ),
      tf.batchToSpaceND(tf.spaceToBatchND(x(1, ...shape), [1], [[1, 0]]), [1], [[0, 1]]),
    ],
  ],
  ...Object.fromEntries(
    ['sum', 'mean', 'prod', 'max', 'argMax', 'cumsum', 'cumprod'].map((name) => [
      name,
      [matrices, alongEachAxis(tf[name])],
    ]),
  ),
  softmax: [matrices, (shape) => tf.softmax(x(...shape))],
  localResponseNormalization: [images, (shape) => tf.localResponseNormalization(x(...shape))],
  resizeBilinear: [images, resizes(tf.image.resizeBilinear)],
  resizeNearestNeighbor: [images, resizes(tf.image.resizeNearestNeighbor)],
  cropAndResize: [
    images.filter(([batch]) => batch === 1),
    ([, height, width, channels]) =>
      tf.image.cropAndResize(x(1, 2, 2, channels), [[0, 0, 1, 1]], [0], [height, width]),
  ],
  warps: [
    images,
    (shape) => [
      tf.image.transform(x(...shape), x(1, 8)),
      tf.image.rotateWithOffset(x(...shape), 1),
    ],
  ],
  gather: [matrices, ([rows, width]) => tf.gather(x(2, width), ints(Math.min(rows, large)))],
  scatter: [
    matrices,
    ([rows, width]) => {
      const count = Math.min(rows, large);
      return tf.tensorScatterUpdate(x(2, width), ints(count, 1), x(count, width));
    },
  ],
  unsortedSegmentSum: [matrices, segments],
  bincount: [[1, huge], (size) => [x(0), x(large)].map((w) => tf.bincount(ints(large), w, size))],
  topk: [matrices, ([r, c]) => [1, Math.min(c, 1000), c].map((k) => tf.topk(x(r, c), k).indices)],
  searchSorted: [matrices, (shape) => tf.searchSorted(x(...shape), x(...shape))],
  multinomial: [
    [
      [huge, 1],
      [2, large],
    ],
    ([outcomes, n]) => tf.multinomial(x(outcomes), n, 1, true),
  ],
  range: [once, () => [tf.range(0, huge), tf.range(0, huge, 1.5, 'int32')]],
  fft: [
    [
      [1, huge / 4],
      [1, 3e6],
      [huge / 4, 1],
      [8, 1e5],
    ],
    (shape) => runKernel('FFT', { input: tf.complex(x(...shape), x(...shape)) }),
  ],
  unique: [once, () => tf.unique(ints(large)).indices],
  nonMaxSuppression: [once, () => tf.image.nonMaxSuppression(x(large / 4, 4), x(large / 4), 2000)],
  sparseFillEmptyRows: [
    once,
    () => tf.sparse.sparseFillEmptyRows(ints(large, 1), x(large), [large], 0).outputValues,
  ],
  raggedRange: [
    [
      [1, huge],
      [large, 1],
    ],
    ([rows, limit]) => tf.raggedRange(ints(rows), tf.fill([rows], limit, 'int32'), 1).rtDenseValues,
  ],
  raggedTensorToTensor: [
    once,
    () =>
      tf.raggedTensorToTensor(
        tf.tensor1d([1, large], 'int32'),
        x(large),
        0,
        [tf.tensor1d([0, large], 'int32')],
        ['ROW_SPLITS'],
      ),
  ],
};

/** Plans each result as a read would, and runs none of it. */
function longestRange(work) {
  const { runtime } = tf.backend();
  runtime.statistic(longestRangeStatistic);
  const results = deferred(() => tf.tidy(work));
  for (const result of [results].flat()) {
    runtime.request(result.dataId.id);
    runtime.advance(0);
    result.dispose();
  }
  return runtime.statistic(longestRangeStatistic);
}

for (const [name, [shapes, run]] of Object.entries(cases)) {
  test(`${name} can pause on any shape`, () => {
    const tooLong = shapes
      .map((shape) => [JSON.stringify(shape), longestRange(() => run(shape))])
      .filter(([, cycles]) => !(cycles > 0 && cycles <= mostCycles));
    assert.deepEqual(
      tooLong.map((pair) => pair.join(' states ')),
      [],
    );
  });
}
