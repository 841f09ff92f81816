// Each rule: the plan that it gives, and that the values are cpu's, with NaN and infinities too.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onCpu, tf } from '../support/backend.js';
import { assertSame, evaluate, toData, toTensor } from '../support/differential.js';
import { deferred, eager, printedPlans } from '../support/plans.js';
import { Random, sizeOf } from '../support/random.js';

const tolerance = { absolute: 2e-4, relative: 1e-4 };

/** The inputs are held until the read, as a model's weights are. */
function infer(run, inputs) {
  const tensors = inputs.map(toTensor);
  const outputs = [tf.tidy(() => run(...tensors))].flat();
  const results = outputs.map(toData);
  tf.dispose([tensors, outputs]);
  return results;
}

function checkValues(run, inputs) {
  const expected = onCpu(() => evaluate(run, inputs));
  for (const [index, result] of infer(run, inputs).entries()) {
    assertSame(result, expected[index], tolerance);
  }
}

const stepsOf = (run, inputs) =>
  printedPlans(() => infer(run, inputs))
    .filter((line) => line.startsWith(' '))
    .map((line) => line.trim().replace(/ \[.*\]| via .*/g, ''));

function rule(name, shapes, run, steps) {
  test(name, () =>
    deferred(() => {
      const random = new Random(1);
      const inputs = shapes.map((shape) => random.tensor(shape));
      assert.deepEqual(stepsOf(run, inputs), steps);
      checkValues(run, inputs);
      for (const [index, shape] of shapes.entries()) {
        const spoiled = [...inputs];
        spoiled[index] = random.tensor(shape);
        for (const value of [NaN, Infinity, -Infinity].slice(sizeOf(shape) > 99 ? 0 : 1)) {
          spoiled[index].values[random.int(0, sizeOf(shape) - 1)] = value;
        }
        checkValues(run, spoiled);
      }
    }),
  );
}

const image = [1, 6, 7, 12];
const filter = [3, 3, 12, 12];
const depthwiseFilter = [3, 3, 12, 1];
const vector = [12];
const conv = (x, w, pad = 'same') => tf.conv2d(x, w, 1, pad);
const depthwise = (x, w, pad = 'same') => tf.depthwiseConv2d(x, w, 1, pad);
const toFirst = (x) => tf.transpose(x, [0, 3, 1, 2]);
const toLast = (x) => tf.transpose(x, [0, 2, 3, 1]);
const ring = [
  [0, 0],
  [1, 2],
  [0, 1],
  [0, 0],
];

rule('unread results are dropped', [image], (x) => [tf.exp(x), tf.neg(x)][1], ['negate']);

rule(
  'identity and reshape are free',
  [image],
  (x) => tf.neg(tf.reshape(tf.clone(tf.abs(x)), [-1])),
  ['abs + negate'],
);

rule('transposes merge', [image], (x) => toFirst(toFirst(x)), ['transpose']);

rule('transposes cancel', [image], (x) => tf.cumsum(toLast(toFirst(x))), ['scan']);

rule(
  'a transpose sinks below elementwise ops',
  [image, image, [12, 1, 1]],
  (x, y, bias) => toLast(tf.abs(tf.mul(tf.add(toFirst(x), bias), toFirst(y)))),
  ['add + multiply + abs', 'transpose'],
);

rule(
  'a transpose stays above an operand that it cannot pass',
  [image, [6, 7]],
  (x, y) => tf.add(toFirst(x), y),
  ['transpose', 'add'],
);

rule(
  'channels-first layers run channels last',
  [[1, 12, 6, 7], filter],
  (x, w) => {
    const layer = (y) =>
      tf.relu(
        toFirst(
          conv(
            toLast(
              tf.pad(y, [
                [0, 0],
                [0, 0],
                [1, 1],
                [1, 1],
              ]),
            ),
            w,
            'valid',
          ),
        ),
      );
    return layer(layer(x));
  },
  ['transpose', 'conv(clamp)', 'conv(clamp)', 'transpose'],
);

rule(
  'relu6 spelled with bounds is one clamp',
  [image],
  (x) => tf.maximum(tf.minimum(tf.relu(tf.mul(x, 9)), 6), 0),
  ['multiply + clamp'],
);

rule(
  'clamps that do not overlap merge',
  [image],
  (x) => tf.clipByValue(tf.clipByValue(x, 0.5, 1), -1, 0.25),
  ['clamp'],
);

rule('a NaN bound is no clamp', [image], (x) => tf.minimum(x, NaN), ['minimum']);

rule(
  'zero padding folds into the window',
  [image, filter, depthwiseFilter],
  (x, w, d) => depthwise(tf.pad(conv(tf.pad(x, ring), w), ring), d, 'valid'),
  ['conv', 'depthwise'],
);

rule('other padding stays', [image, filter], (x, w) => conv(tf.pad(x, ring, 1), w), [
  'pad',
  'conv',
]);

rule(
  'padding of channels stays',
  [[1, 6, 7, 10], filter],
  (x, w) =>
    conv(
      tf.pad(x, [
        [0, 0],
        [0, 0],
        [0, 0],
        [1, 1],
      ]),
      w,
    ),
  ['pad', 'conv'],
);

const dilated = (convolve) => (x, w) => {
  const blocks = tf.spaceToBatchND(
    x,
    [2, 3],
    [
      [2, 2],
      [3, 5],
    ],
  );
  return tf.batchToSpaceND(
    convolve(blocks, w, 'valid'),
    [2, 3],
    [
      [1, 0],
      [0, 2],
    ],
  );
};
rule('space to batch folds into a dilation', [[2, 6, 7, 12], filter], dilated(conv), ['conv']);
rule('and into a depthwise one', [image, depthwiseFilter], dilated(depthwise), ['depthwise']);

rule(
  'a bias, a scale, an offset and a clamp run in registers',
  [image, filter, vector, vector, []],
  (x, w, a, b, c) => tf.relu6(tf.add(tf.mul(a, tf.sub(tf.add(conv(x, w), b), c)), a)),
  ['conv(add, subtract, multiply, add, clamp)'],
);

rule(
  'per-channel ops in another order run on the tile',
  [image, filter, vector, vector, []],
  (x, w, a, b, c) => tf.relu6(tf.div(tf.sub(tf.mul(a, tf.add(conv(x, w), b)), a), c)),
  ['conv(add, multiply) + subtract + divide + clamp'],
);

rule(
  'batch norm folds',
  [image, depthwiseFilter, vector, vector, vector],
  (x, w, mean, spread, scale) => tf.batchNorm(depthwise(x, w), mean, tf.abs(spread), mean, scale),
  ['abs + divide_by_deviation', 'depthwise(normalize)'],
);

rule(
  'batch norm with no scale or offset folds',
  [image, filter, vector, vector],
  (x, w, mean, spread) => tf.batchNorm(conv(x, w), mean, tf.abs(spread)),
  ['abs + shift + rsqrt', 'conv(subtract, multiply)'],
);

rule(
  'a scale that depends on the input runs in registers too',
  [image, filter],
  (x, w) => tf.mul(conv(x, w), tf.max(x, [0, 1, 2])),
  ['reduce', 'conv(multiply)'],
);

rule(
  'a result that the user holds is not folded away',
  [image, filter],
  (x, w) => {
    const y = conv(x, w);
    return [y, tf.relu(y)];
  },
  ['conv', 'clamp'],
);

rule(
  'a residual add and its clamp run on the tile',
  [image, filter],
  (x, w) => tf.relu(tf.add(x, conv(x, w))),
  ['conv + add_clamp'],
);

rule(
  'a residual add and its PReLU run on the tile',
  [image, filter, vector],
  (x, w, slopes) => tf.prelu(tf.add(x, conv(x, w)), slopes),
  ['conv + add_prelu'],
);

const spellings = {
  'hard-swish': [(y) => tf.mul(tf.mul(1 / 6, y), tf.relu6(tf.add(y, 3))), 'hard_swish'],
  'hard-swish with a division': [
    (y) => tf.div(tf.mul(y, tf.relu6(tf.add(y, 3))), 6),
    'add_clamp + multiply + divide',
  ],
  swish: [(y) => tf.mul(y, tf.sigmoid(y)), 'sigmoid + multiply'],
  GELU: [
    (y) => tf.mul(tf.add(tf.erf(tf.mul(y, Math.SQRT1_2)), 1), y),
    'multiply + erf + add + multiply',
  ],
  PReLU: [
    (y) => tf.add(tf.relu(y), tf.mul(-0.25, tf.relu(tf.neg(y)))),
    'negate + clamp + multiply + clamp + add',
  ],
};
for (const [name, [activate, members]] of Object.entries(spellings)) {
  rule(
    `${name} runs on the tile`,
    [
      [9, 12],
      [12, 20],
    ],
    (a, b) => activate(tf.matMul(a, b)),
    [`matmul + ${members}`],
  );
}

rule(
  'a chain may change dtype and shape',
  [image, [7, 1]],
  (x, y) =>
    tf.where(tf.reshape(tf.less(x, y), [-1]), tf.reshape(x, [-1]), tf.reshape(tf.neg(x), [-1])),
  ['negate + less + select'],
);

rule(
  'a long chain is split',
  [image],
  (x) =>
    Array(20)
      .fill()
      .reduce((y) => tf.neg(y), x),
  [16, 4].map((length) => Array(length).fill('negate').join(' + ')),
);

const block = (x, expand, d, project) =>
  tf.add(x, conv(tf.relu6(depthwise(tf.relu6(conv(x, expand)), d)), project));
const blockWeights = [
  [1, 1, 4, 26],
  [3, 3, 26, 1],
  [1, 1, 26, 4],
];
rule('a large inverted block runs by bands', [[1, 41, 35, 4], ...blockWeights], block, [
  'conv(clamp) > depthwise(clamp) > conv + add',
]);
rule('a small one does not', [[1, 9, 9, 4], ...blockWeights], block, [
  'conv(clamp)',
  'depthwise(clamp)',
  'conv + add',
]);

const pointwise = [1, 1, 12, 5];
for (const resize of ['resizeBilinear', 'resizeNearestNeighbor']) {
  rule(
    `${resize} follows the 1x1 convolution that it fed`,
    [image, pointwise, [5]],
    (x, w, bias) => tf.relu(tf.add(conv(tf.image[resize](x, [13, 14], false, true), w), bias)),
    ['conv', 'resize', 'add_clamp'],
  );
}

rule(
  'a resize that shrinks stays first',
  [image, pointwise],
  (x, w) => conv(tf.image.resizeBilinear(x, [4, 5]), w),
  ['resize', 'conv'],
);

rule(
  'a filter of one channel runs as a depthwise one',
  [
    [1, 9, 9, 1],
    [3, 3, 1, 2],
  ],
  conv,
  ['depthwise'],
);

const meanSquare = (axes) => (x) => tf.mean(tf.square(tf.sub(x, 0.5)), axes);
const fusedMean = ['subtract + square > reduce'];

rule('a mean square down narrow columns', [[1030, 67]], meanSquare(0), fusedMean);
rule('a mean square down wide columns', [[2, 33, 1030]], meanSquare(1), fusedMean);
rule('a mean square of short rows', [[9400, 7]], meanSquare(1), fusedMean);
rule('a mean square of long rows', [[3, 20, 1100]], meanSquare([0, 2]), fusedMean);

/** The variance comes first, as the read of the mean alone would not compute it. */
const moments = (axes) => (x) => Object.values(tf.moments(x, axes)).reverse();

rule('the moments of a batch', [[2, 31, 35, 37]], moments([0, 1, 2]), ['moments']);
rule('the moments of each image', [[2, 5, 7, 1030]], moments([1, 2]), ['moments']);
rule('moments of two runs of axes', [[33, 2, 130, 8]], moments([0, 2]), ['reduce', ...fusedMean]);

rule(
  'a variance about the means of another axis is no moment',
  [[260, 260]],
  (x) => tf.mean(tf.square(tf.sub(x, tf.mean(x, 1))), 0),
  ['reduce', ...fusedMean],
);

test('moments keep their precision far from zero, beside an outlier, and at any magnitude', () => {
  const random = new Random(1);
  const columns = [
    () => random.float(999.99, 1000.01),
    (row) => (row === 0 ? 1e6 : random.float()),
    (row) => (row < 9000 ? 0.3 : 7.7),
    () => 5.1,
    () => 3e38,
    () => random.float(0, 1e19),
    () => random.float(0, 1e-15),
  ];
  const rows = random.list(10001, (row) => columns.map((draw) => Math.fround(draw(row))));
  const average = (term) =>
    columns.map((_, at) => rows.reduce((sum, row) => sum + term(row[at], at), 0) / rows.length);
  const means = average((value) => value).map(Math.fround);
  const shifts = average((value, at) => value - means[at]);
  const variances = average((value, at) => (value - means[at] - shifts[at]) ** 2);
  const x = { shape: [rows.length, columns.length], values: rows.flat() };
  assert.deepEqual(
    deferred(() => stepsOf(moments(0), [x])),
    ['moments'],
  );
  const results = deferred(() => infer(moments(0), [x]));
  for (const [index, values] of [variances, means].entries()) {
    assertSame(
      results[index],
      { shape: [columns.length], values },
      { absolute: 0, relative: 1e-5 },
    );
  }
});

rule('a sum of products', [[35, 40, 48], [48]], (x, w) => tf.sum(tf.mul(x, w), 1), [
  'multiply > reduce',
]);

rule(
  'terms that are read again are stored',
  [[1030, 67]],
  (x) => [tf.square(x)].flatMap((squares) => [squares, tf.sum(squares, 0)]),
  ['square', 'reduce'],
);

test('a plan names its paths, and switches force one or turn one off', () => {
  const random = new Random(2);
  const inputs = [
    [1, 16, 16, 32],
    [3, 3, 32, 32],
  ].map((shape) => random.tensor(shape));
  const pathWith = (switches) => {
    tf.backend().runtime.setSwitches(switches);
    const [, step] = deferred(() => printedPlans(() => infer(conv, inputs)));
    return step.match(/ via (\w+)/)[1];
  };
  const paths = ['+igemm', '-winograd', ''].map(pathWith);
  assert.deepEqual(paths, ['igemm', 'winograd_rows', 'winograd']);
});

test('a fused kernel is one step with deferral off too', () => {
  const random = new Random(2);
  const inputs = [image, filter, vector].map((shape) => random.tensor(shape));
  const run = (x, w, bias) =>
    tf.fused.conv2d({ x, filter: w, bias, strides: 1, pad: 'same', activation: 'relu' });
  assert.deepEqual(
    eager(() => stepsOf(run, inputs)),
    ['conv(add, clamp)'],
  );
});

test('a plan is replayed while the values that it relied on hold', () =>
  deferred(() => {
    const x = tf.fill([50], 5);
    x.dataSync();
    const ones = tf.ones([50]);
    const runs = [
      [x, 3],
      [ones, 3],
      [x, 2],
    ].map(([input, bound]) => {
      let value;
      const [heading] = printedPlans(() => {
        [value] = evaluate(() => tf.square(tf.minimum(input, bound)))[0].values;
      });
      return [heading, value];
    });
    tf.dispose([x, ones]);
    assert.deepEqual(runs, [
      ['new plan: 2 ops in 1 steps', 9],
      ['replayed plan: 2 ops in 1 steps', 1],
      ['new plan: 2 ops in 1 steps', 4],
    ]);
  }));
