// Each spelling of attention becomes one step, which gives what the cpu backend gives.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onCpu, tf } from '../support/backend.js';
import { assertSame, evaluate, exact } from '../support/differential.js';
import { planAndRun, spoiled } from '../support/fusion.js';
import { eager } from '../support/plans.js';
import { Random, sizeOf } from '../support/random.js';
import { flags } from '../support/settings.js';

function checkAgainstCpu(run, inputs) {
  const { result, steps } = planAndRun(run, inputs);
  assertSame(result, onCpu(() => evaluate(run, inputs))[0]);
  return steps;
}

const swapHeads = (x) => tf.transpose(x, [0, 2, 1, 3]);
const product = (q, k) => tf.matMul(q, k, false, true);
const mix = (scores, v) => tf.matMul(tf.softmax(scores), v);

/** Each takes q, k and v as [batch, tokens, heads, depth], and a function that ends the scores. */
const layouts = {
  'transposed heads': (q, k, v, end) =>
    swapHeads(mix(end(product(swapHeads(q), swapHeads(k))), swapHeads(v))),
  'transposed keys': (q, k, v, end) =>
    swapHeads(mix(end(tf.matMul(swapHeads(q), tf.transpose(k, [0, 2, 3, 1]))), swapHeads(v))),
  'keys that are transposed twice': (q, k, v, end) =>
    mix(end(tf.matMul(swapHeads(q), tf.transpose(swapHeads(k), [0, 1, 3, 2]))), swapHeads(v)),
  'heads as a part of the batch': (q, k, v, end) => {
    const [batch, queries, heads] = q.shape;
    const flat = (x) => tf.reshape(x, [batch * heads, ...x.shape.slice(2)]);
    const scores = product(flat(swapHeads(q)), flat(swapHeads(k)));
    const logits = end(tf.reshape(scores, [batch, heads, queries, -1]));
    const mixed = mix(flat(logits), flat(swapHeads(v)));
    return swapHeads(tf.reshape(mixed, [batch, heads, queries, -1]));
  },
  einsum: (q, k, v, end) =>
    tf.einsum('bhqk,bkhd->bqhd', tf.softmax(end(tf.einsum('bqhd,bkhd->bhqk', q, k))), v),
  "Keras's einsum": (q, k, v, end) =>
    tf.einsum('acbe,aecd->abcd', tf.softmax(end(tf.einsum('aecd,abcd->acbe', k, q))), v),
  'a softmax of two axes': (q, k, v, end) => {
    const logits = end(product(swapHeads(q), swapHeads(k)));
    const weights = tf.softmax(tf.reshape(logits, [-1, k.shape[1]]));
    return swapHeads(tf.matMul(tf.reshape(weights, logits.shape), swapHeads(v)));
  },
};

/** Each ends the scores, given a mask that is true where a key is seen, and the same as a bias. */
const endings = [
  (scores) => scores,
  (scores) => tf.div(scores, Math.sqrt(7)),
  (scores, _, bias) => tf.add(tf.mul(scores, 0.3), bias),
  (scores, _, bias) => tf.add(bias, tf.div(scores, 3)),
  (scores, _, bias) => tf.add(tf.mul(tf.tanh(tf.div(scores, 2)), 2), bias),
  (scores, seen) => tf.where(seen, tf.mul(0.5, scores), -Infinity),
  (scores, seen) => tf.where(seen, scores, tf.fill(scores.shape, -1e9)),
  (scores, seen) => tf.where(seen, scores, tf.mul(tf.onesLike(scores), -1e9)),
];

/** Some masks hide a whole row. */
function drawMasks(random, shape) {
  const seen = random.tensor(random.broadcastable(shape), 'bool');
  if (random.chance(0.3)) seen.values.fill(0, 0, seen.shape.at(-1));
  const hidden = random.pick([-1e9, -Infinity, -3.4e38]);
  const values = seen.values.map((isSeen) => (isSeen ? 0 : hidden));
  return [seen, { shape: seen.shape, dtype: 'float32', values }];
}

function drawHeads(random, keys = random.pick([2, 4, 5, 16, 19, 33])) {
  const [batch, heads] = [random.int(1, 3), random.int(2, 3)];
  const queries = random.pick([3, 6, 7, 13]);
  const [depth, width] = random.list(2, () => random.pick([2, 3, 8, 13, 16]));
  return [
    random.tensor([batch, queries, heads, depth]),
    random.tensor([batch, keys, heads, depth]),
    random.tensor([batch, keys, heads, width]),
    ...drawMasks(random, [batch, heads, queries, keys]),
  ];
}

for (const [name, layout] of Object.entries(layouts)) {
  test(`attention with ${name} is one step, whatever the scale and the mask`, () => {
    for (let seed = 0; seed < 3 * endings.length; seed++) {
      const random = new Random(seed + name.length * 100);
      const ending = endings[seed % endings.length];
      const run = (q, k, v, ...masks) => layout(q, k, v, (scores) => ending(scores, ...masks));
      const inputs = drawHeads(random);
      const steps = checkAgainstCpu(run, inputs).filter((step) => step !== 'fill');
      assert.match(steps.join(), /^attention: [^:]* > softmax > matmul$/, `seed ${seed}`);
      checkAgainstCpu(run, spoiled(random, inputs));
    }
  });
}

const plain = layouts['transposed heads'];

test('many keys are taken in pieces, and many queries in tiles', () => {
  const random = new Random(1);
  const run = (q, k, v, _, bias) => plain(q, k, v, (scores) => tf.add(scores, bias));
  for (const keys of [512, 514, 1100]) checkAgainstCpu(run, drawHeads(random, keys));
  const [q, k] = [random.tensor([1, 205, 2, 4]), random.tensor([1, 9, 2, 4])];
  checkAgainstCpu(run, [q, k, k, ...drawMasks(random, [205, 9])]);
  const long = random.tensor([1, 9000, 2, 8]);
  checkAgainstCpu(run, [random.tensor([1, 25, 2, 8]), long, long, ...drawMasks(random, [9000])]);
});

/** TFX_SPLIT_EVERY_OP of src/backend.h. */
const splitOption = 0;

test('attention equals the separate ops to the bit, from 1e-40 to 1e38', (t) => {
  // That option cuts even a short row of softmax into pieces, whose sum has another order.
  const { runtime } = tf.backend();
  runtime.setOption(splitOption, 0);
  t.after(() => runtime.setOption(splitOption, Number(flags.WASM_SPLIT_EVERY_OP)));
  const run = (q, k, v, _, bias) => plain(q, k, v, (scores) => tf.add(tf.div(scores, 3), bias));
  for (let seed = 0; seed < 60; seed++) {
    const random = new Random(seed);
    const of = (tokens) => {
      const high = 10 ** random.pick([-40, -20, -2, 0, 1, 19, 20, 38]);
      return random.tensor([2, tokens, 2, 8], 'float32', { low: -high, high });
    };
    const inputs = [of(7), of(24), of(24), ...drawMasks(random, [7, 24])];
    assertSame(planAndRun(run, inputs).result, eager(() => evaluate(run, inputs))[0], exact);
  }
});

const attention = 'attention: matmul > softmax > matmul';
const unfused = ['matmul', 'softmax', 'matmul'];
const same = (scores) => scores;

test('keys and values may broadcast over some batch axes', () => {
  const random = new Random(3);
  const inputs = [
    [2, 3, 64, 4],
    [2, 1, 5, 4],
    [3, 5, 6],
  ].map((shape) => random.tensor(shape));
  const { result, steps } = planAndRun((q, k, v) => mix(product(q, k), v), inputs);
  assert.deepEqual(steps, [attention]);
  // The cpu backend's matMul does not broadcast these right.
  const spelledOut = (q, k, v) =>
    mix(product(q, tf.tile(k, [1, 3, 1, 1])), tf.broadcastTo(v, [2, 3, 5, 6]));
  assertSame(result, onCpu(() => evaluate(spelledOut, inputs))[0]);
});

test('one or two queries read their keys and values where they lie', () => {
  for (let seed = 0; seed < 3 * endings.length; seed++) {
    const random = new Random(seed);
    const [batch, own] = seed % 6 ? [random.int(1, 2), random.int(2, 3)] : [2, 9];
    const [sharers, queries] = [seed % 6 ? random.int(1, 7) : 1, random.int(1, 2)];
    const keys = random.pick([2, 3, 25, 49, 240, 241, 500]);
    const [depth, width] = random.list(2, () => random.pick([16, 24, 64]));
    const heads = (x) => {
      const repeated = tf.tile(tf.expandDims(tf.transpose(x, [1, 2, 0, 3]), 2), [
        1,
        1,
        sharers,
        1,
        1,
      ]);
      return tf.reshape(repeated, [batch, own * sharers, keys, -1]);
    };
    const run = (q, k, v, ...masks) =>
      tf.add(mix(endings[seed % endings.length](product(q, heads(k)), ...masks), heads(v)), 1);
    const inputs = [
      random.tensor([batch, own * sharers, queries, depth]),
      ...[depth, width].map((length) => random.tensor([keys, batch, own, length])),
      ...drawMasks(random, [batch, own * sharers, queries, keys]),
    ];
    const steps = checkAgainstCpu(run, inputs).filter((step) => step !== 'fill');
    assert.match(steps.join(), /^strided_matmul.*,softmax,strided_matmul\(add\)$/, `seed ${seed}`);
    checkAgainstCpu(run, spoiled(random, inputs));
  }
});

const headsOf = (x) => tf.reshape(x, [...x.shape.slice(0, 2), 3, -1]);
const repeatHeads = (x) =>
  tf.reshape(tf.tile(tf.expandDims(swapHeads(x), 2), [1, 1, 2, 1, 1]), [2, 4, 5, 8]);

/** Each has the shapes of its inputs, its function and its steps. */
const programs = {
  'one projection that is split': [
    [[2, 7, 36]],
    (qkv) => plain(...tf.split(qkv, 3, 2).map(headsOf), same),
    [attention],
  ],
  'one projection that is unstacked': [
    [[2, 7, 3, 2, 8]],
    (qkv) => {
      const [q, k, v] = tf.unstack(tf.transpose(qkv, [2, 0, 3, 1, 4]));
      return swapHeads(mix(product(q, k), v));
    },
    [attention],
  ],
  'a scale on the projected queries': [
    [
      [2, 7, 12],
      [12, 12],
    ],
    (x, w) => {
      const q = tf.mul(swapHeads(headsOf(tf.matMul(x, w))), 0.5);
      return swapHeads(mix(product(q, swapHeads(headsOf(x))), swapHeads(headsOf(x))));
    },
    ['matmul(multiply)', attention],
  ],
  'queries that share keys in groups': [
    [
      [2, 6, 4, 8],
      [2, 5, 2, 8],
      [2, 5, 2, 8],
    ],
    (q, k, v) => swapHeads(mix(product(swapHeads(q), repeatHeads(k)), repeatHeads(v))),
    [attention],
  ],
  'queries that broadcast': [
    [
      [64, 4],
      [3, 5, 4],
    ],
    (q, k) => mix(product(q, k), k),
    [attention],
  ],
  'fused matMuls and a residual': [
    [[64, 8], [8, 9], [9], [8]],
    (x, w, mask, bias) => {
      const weights = tf.softmax(tf.fused.matMul({ a: x, b: w, bias: mask }));
      return tf.add(tf.fused.matMul({ a: weights, b: w, transposeB: true, bias }), x);
    },
    ['attention: matmul(add) > softmax > matmul(add) + add'],
  ],
  'a gate before the heads are joined': [
    [
      [2, 5, 3, 4],
      [2, 3, 5, 4],
    ],
    (x, gate) => {
      const heads = swapHeads(x);
      return swapHeads(tf.mul(mix(product(heads, heads), heads), gate));
    },
    [`${attention} + multiply`],
  ],
  'channels first': [
    [[2, 8, 9]],
    (x) => {
      const tokens = tf.transpose(x, [0, 2, 1]);
      return tf.transpose(mix(product(tokens, tokens), tokens), [0, 2, 1]);
    },
    ['transpose', attention, 'transpose'],
  ],
  'every other key, and reversed values': [
    [
      [2, 64, 4],
      [2, 10, 4],
      [2, 5, 4],
    ],
    (q, k, v) =>
      mix(product(q, tf.stridedSlice(k, [0, 1, 0], [2, 10, 4], [1, 2, 1])), tf.reverse(v, 1)),
    ['slice', attention],
  ],
  'rows that cross the edge of a slice': [
    [[2, 4, 4, 8]],
    (image) => {
      const tokens = tf.reshape(tf.slice(image, [0, 1, 1, 0], [2, 3, 2, 8]), [2, 6, 8]);
      return mix(product(tokens, tokens), tokens);
    },
    ['slice', attention],
  ],
  'queries whose columns are apart': [
    [[2, 4, 64]],
    (x) => tf.matMul(tf.softmax(tf.matMul(x, x, true)), x, false, true),
    unfused,
  ],
  'transposed scores and no values': [
    [
      [2, 5, 4],
      [2, 7, 4],
    ],
    (k, q) => tf.softmax(tf.einsum('bkd,bqd->bqk', k, q)),
    ['transpose', 'matmul', 'softmax'],
  ],
  'weights that are read again': [
    [[64, 64]],
    (x) => {
      const weights = tf.softmax(product(x, x));
      return tf.matMul(weights, weights);
    },
    unfused,
  ],
  'a softmax over parts of a row': [
    [[64, 64]],
    (x) => tf.matMul(tf.reshape(tf.softmax(tf.reshape(product(x, x), [-1, 8])), x.shape), x),
    unfused,
  ],
  'weights that broadcast': [
    [
      [64, 64],
      [2, 64, 3],
    ],
    (x, v) => mix(product(x, x), v),
    unfused,
  ],
  'dense layers on few rows': [
    [
      [8, 16],
      [16, 16],
    ],
    (x, w) => mix(tf.matMul(x, w), w),
    unfused,
  ],
};

for (const [name, [shapes, run, steps]] of Object.entries(programs)) {
  test(`attention with ${name}`, () => {
    const random = new Random(2);
    const inputs = shapes.map((shape) => random.tensor(shape));
    assert.deepEqual(checkAgainstCpu(run, inputs), steps);
    checkAgainstCpu(run, spoiled(random, inputs));
  });
}

/** Splits a size into some factors, in any order. */
function drawShape(random, size) {
  const shape = random.list(random.int(1, 4), () => 1);
  for (let factor = 2, rest = size; rest > 1; factor += rest % factor === 0 ? 0 : 1) {
    if (rest % factor !== 0) continue;
    shape[random.int(0, shape.length - 1)] *= factor;
    rest /= factor;
  }
  return shape;
}

const drawOrder = (random, shape) =>
  shape.reduce((order, _, axis) => order.toSpliced(random.int(0, axis), 0, axis), []);

/** Returns the size of a tensor, and a function that makes `shape` of it by reshapes and copies. */
function drawCopies(random, shape, count) {
  if (count === 0) return [sizeOf(shape), (x) => tf.reshape(x, shape)];
  const out = random.chance() ? shape : drawShape(random, sizeOf(shape));
  const order = drawOrder(random, out);
  const [firsts, steps] = [0, 1].map((least) => out.map(() => least + Number(random.chance(0.3))));
  const ends = out.map((size, axis) => firsts[axis] + size * steps[axis]);
  const repeats = out.map((size) => (random.chance(0.3) ? size : 1));
  const [from, copy] = random.pick([
    [out.map((_, axis) => out[order.indexOf(axis)]), (x) => tf.transpose(x, order)],
    [ends, (x) => tf.stridedSlice(x, firsts, ends, steps)],
    [out.map((size, axis) => size / repeats[axis]), (x) => tf.tile(x, repeats)],
  ]);
  const [size, earlier] = drawCopies(random, from, count - 1);
  return [size, (x) => tf.reshape(copy(earlier(x)), shape)];
}

test('attention reads and writes through any copies, or leaves them as steps', () => {
  let alone = 0;
  for (let seed = 0; seed < 150; seed++) {
    const random = new Random(seed);
    const shape = [...random.shape(random.int(1, 2), 2, 4), 6, 4];
    const sources = random.list(3, () => drawCopies(random, shape, random.int(1, 2)));
    const joined = random.chance() ? shape : drawShape(random, sizeOf(shape));
    const order = drawOrder(random, joined);
    const run = (...tensors) => {
      const [q, k, v] = tensors.map((x, index) => sources[index][1](tf.neg(x)));
      return tf.transpose(tf.reshape(mix(product(q, k), v), joined), order);
    };
    const inputs = sources.map(([size]) => random.tensor([size]));
    const { result, steps } = planAndRun(run, inputs);
    assertSame(result, eager(() => evaluate(run, inputs))[0]);
    assert.ok(steps.includes(attention), `seed ${seed}`);
    alone += steps.every((step) => step === attention || step === 'negate');
  }
  assert.ok(alone > 10 && alone < 140, `${alone} cases needed no copy`);
});

test('so does a product of few rows', () => {
  let alone = 0;
  for (let seed = 0; seed < 150; seed++) {
    const random = new Random(seed);
    const [batch, isTransposed] = [random.shape(random.int(0, 2), 1, 4), random.chance()];
    const matrix = random.list(2, () => random.pick([1, 5, 16, 24]));
    const [size, copy] = drawCopies(random, [...batch, ...matrix], random.int(1, 2));
    const left = random.tensor([...batch, random.int(1, 2), matrix[Number(isTransposed)]]);
    const run = (a, b) => tf.matMul(a, copy(tf.neg(b)), false, isTransposed);
    const inputs = [left, random.tensor([size])];
    const { result, steps } = planAndRun(run, inputs);
    assertSame(result, eager(() => evaluate(run, inputs))[0]);
    alone += steps.includes('strided_matmul');
  }
  assert.ok(alone > 10 && alone < 140, `${alone} cases needed no copy`);
});
