// Seeded programs with shared inputs, disposals, late reads, variables and gradients.
import { tf } from './backend.js';
import { toData, toTensor } from './differential.js';
import { Random } from './random.js';

export const channels = 6;
export const shape = [1, channels, channels, channels];
export const tolerance = { absolute: 2e-3, relative: 2e-3 };
const spatial = (pair) => [[0, 0], pair, pair, [0, 0]];

/** Each keeps the shape. `pick` gives a live tensor, and `weights` ones that outlive the program. */
export const operations = [
  (x, { pick }) => tf.add(x, pick()),
  (x, { pick }) => tf.sub(pick(), x),
  (x, { pick }) => tf.mul(x, tf.tanh(pick())),
  (x, { pick }) => tf.maximum(x, pick()),
  (x, { random }) => tf.minimum(x, random.int(0, 2)),
  (x, { random }) => tf.mul(x, random.pick([0.5, -1])),
  (x, { weights }) => tf.add(x, weights.vector),
  (x, { weights }) => tf.mul(weights.vector, x),
  (x, { weights }) => tf.add(x, tf.reshape(weights.vector, [channels, 1, 1])),
  (x, { weights }) => tf.prelu(x, weights.vector),
  (x, { weights: { vector } }) =>
    tf.batchNorm(x, vector, tf.add(tf.abs(vector), 1), vector, vector),
  (x) => tf.relu(x),
  (x) => tf.relu6(x),
  (x) => tf.clone(x),
  (x) => tf.mul(tf.mul(x, 1 / 6), tf.relu6(tf.add(x, 3))),
  (x) => tf.sub(x, tf.mean(x, [1, 2], true)),
  (x, { random }) =>
    tf.transpose(
      x,
      random.pick([
        [0, 3, 1, 2],
        [0, 2, 3, 1],
        [0, 2, 1, 3],
      ]),
    ),
  (x, { weights }) => tf.conv2d(x, weights.pointwise, 1, 'same'),
  (x, { weights }) => {
    const large = tf.image.resizeBilinear(x, [2 * channels, 2 * channels]);
    const mixed = tf.add(tf.conv2d(large, weights.pointwise, 1, 'same'), weights.vector);
    return tf.stridedSlice(mixed, [0, 1, 1, 0], mixed.shape, [1, 2, 2, 1]);
  },
  (x, { weights }) => tf.conv2d(tf.pad(x, spatial([2, 0])), weights.filter, 1, 'valid'),
  (x, { weights }) => tf.depthwiseConv2d(x, weights.depthwise, 1, 'same'),
  (x, { weights }) => tf.conv2dTranspose(x, weights.filter, shape, 1, 'same'),
  (x, { pick }) => tf.mul(tf.matMul(x, tf.tanh(pick())), 0.25),
  (x, { pick, random }) => {
    const axis = random.int(0, 3);
    const begin = shape.map((size, index) => (index === axis ? size >> 1 : 0));
    const turn = random.pick([(part) => part, (part) => tf.transpose(part, [0, 3, 1, 2])]);
    return tf.slice(tf.concat([turn(x), turn(tf.neg(pick()))], axis), begin, shape);
  },
];

export function drawWeights(random) {
  const draw = (dims, high = 1, options = {}) =>
    toTensor(random.tensor(dims, 'float32', { low: -high, high, ...options }));
  const weights = {
    vector: tf.tidy(() => tf.variable(draw([channels]))),
    pointwise: draw([1, 1, channels, channels], 0.5),
    filter: draw([3, 3, channels, channels], 0.2),
    depthwise: draw([3, 3, channels, 1], 0.4),
  };
  return { draw, weights };
}

/** Yields wherever the event loop may turn, and returns its reads, of which some are promises. */
export function* program(seed, length, moreActions = () => []) {
  const random = new Random(seed);
  const special = seed % 4 === 0 ? 0.002 : 0;
  const { draw, weights } = drawWeights(random);
  const live = [draw(shape, 1, { special }), draw(shape)];
  const pick = () => random.pick(live);
  const extend = (start) =>
    random
      .list(random.int(1, 6), () => random.pick(operations))
      .reduce((x, operation) => operation(x, { pick, random, weights }), start);
  const reads = [];
  const compute = () => live.push(tf.tidy(() => extend(pick())));
  const actions = [
    compute,
    compute,
    compute,
    () => live.length > 1 && live.splice(random.int(0, live.length - 1), 1)[0].dispose(),
    () => live.length > 1 && live.shift().dispose(),
    () => random.chance(0.4) && reads.push(toData(pick())),
    () => tf.tidy(() => weights.vector.assign(tf.tanh(tf.mean(pick(), [0, 1, 2])))),
    () => {
      const smooth = (x) =>
        tf.sigmoid(tf.conv2d(tf.mul(x, weights.vector), weights.filter, 1, 'same'));
      live.push(tf.tidy(() => tf.grad((x) => tf.mul(smooth(x), x))(pick())));
    },
  ];
  actions.push(...moreActions({ random, pick, reads, weights }));
  for (let step = 0; step < length; step++) yield random.pick(actions)();
  reads.push(...live.map(toData));
  tf.dispose([live, weights]);
  return reads;
}

/** More values than the heap could hold. Nothing is allocated in the attempt. */
export const tooLarge = () => tf.fill([2 ** 30 - 64], 1);

/** The same values, by way of a run that is long enough to pause. */
export function afterLongWork(tensor, products = 3) {
  const mean = tf.fill([256, 256], 1 / 256);
  let ones = tf.ones([512, 256]);
  for (let i = 0; i < products; i++) ones = tf.matMul(ones, mean);
  return tf.mul(tensor, tf.max(ones));
}
