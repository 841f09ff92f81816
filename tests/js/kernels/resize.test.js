import { test } from 'node:test';
import { onCpu, tf } from '../support/backend.js';
import { check, checkRefusal, evaluate, sweep } from '../support/differential.js';
import { transposeCase } from '../support/finite-differences.js';
import { Random, sizeOf } from '../support/random.js';

const channelEdges = [1, 2, 3, 4, 5, 8, 9];
const modes = [
  [false, false],
  [true, false],
  [false, true],
];

/** The gradient of a linear map, from what cpu makes of each unit input. */
function transposedMap(resize, shape, dy) {
  const length = sizeOf(shape);
  const values = Array.from({ length }, (_, unit) => {
    const input = { shape, values: Array(length).fill(0).with(unit, 1) };
    const [image] = onCpu(() => evaluate(resize, [input]));
    return image.values.reduce((sum, weight, at) => sum + weight * dy.values[at], 0);
  });
  return { shape, values };
}

for (const name of ['resizeBilinear', 'resizeNearestNeighbor']) {
  sweep(name, 150, (random) => {
    const shape = [random.int(1, 2), ...random.shape(2, 1, 9), random.pick(channelEdges)];
    const args = [random.shape(2, random.pick([0, 1, 1, 1]), 19), ...random.pick(modes)];
    const special = random.pick([0, 0.05]);
    const x = random.tensor(shape, random.pick(['float32', 'float32', 'int32']), { special });
    return { args, inputs: [x], run: (images) => tf.image[name](images, ...args) };
  });

  // cpu is no reference here: it transposes oblong shapes, and misreads batches of dy.
  sweep(`the gradient of ${name}`, 20, (random) => {
    const shape = [2, ...random.shape(2, 1, 3), random.pick([1, 5])];
    const args = [random.shape(2, 1, 7), ...random.pick(modes)];
    const resize = (images) => tf.image[name](images, ...args);
    const dy = random.tensor([2, ...args[0], shape[3]]);
    const reference = () => transposedMap(resize, shape, dy);
    return { args, inputs: [random.tensor(shape), dy], run: tf.grad(resize), reference };
  });

  test(`the gradient of ${name}, where it is cut into strips and passes`, () => {
    for (const [shape, size] of [
      [
        [1, 2, 9000, 1],
        [9, 20000],
      ],
      [
        [2, 1, 1, 1],
        [450, 500],
      ],
    ]) {
      check(transposeCase(new Random(1), shape, (x) => tf.image[name](x, size, false, true)));
    }
  });
}

test('a position on the border of two pixels takes the later one, at any scale', () => {
  for (let from = 1; from <= 30; from++) {
    const sizes = [22, 46, 49, 98];
    const run = () => {
      const row = tf.reshape(tf.range(0, from), [1, from, 1]);
      return sizes.map((to) => tf.image.resizeNearestNeighbor(row, [1, to]));
    };
    const picked = (to) => Array.from({ length: to }, (_, at) => Math.floor((at * from) / to));
    check({ run, reference: () => sizes.map((to) => ({ shape: [1, to, 1], values: picked(to) })) });
  }
});

test('the nearest pixel keeps int32 exact', () => {
  const pixel = { shape: [1, 1, 1], dtype: 'int32', values: [2 ** 30 + 1] };
  check({
    inputs: [pixel],
    run: (x) => tf.image.resizeNearestNeighbor(x, [1, 2]),
    reference: () => ({ ...pixel, shape: [1, 2, 1], values: [2 ** 30 + 1, 2 ** 30 + 1] }),
  });
});

test('bad sizes are refused by name', () => {
  const resize = (shape, size) => () => tf.image.resizeBilinear(tf.ones(shape), size);
  checkRefusal(resize([2, 2, 1], [2, -1]), /^ResizeBilinear: size must be/);
  checkRefusal(resize([2, 2, 1], [2.5, 2]), /^ResizeBilinear: size must be/);
  checkRefusal(resize([2, 2, 1], [1e5, 1e5]), /^ResizeBilinear: .*too large/);
  checkRefusal(resize([0, 2, 1], [2, 2]), /^ResizeBilinear: an empty image/);
});
