// int32 tensors that are stored as bytes, as decoded photos and the frames of fromPixels are.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onCpu, tf } from '../support/backend.js';
import { drawPixels, storingBytes } from '../support/bytes.js';
import {
  assertSame,
  check,
  evaluate,
  forEachSeed,
  toData,
  toTensor,
  withoutLeaks,
} from '../support/differential.js';
import { planAndRun } from '../support/fusion.js';
import { Random } from '../support/random.js';
import { acceptedDtypes, callSample, sampledKernels } from '../support/samples.js';

test('every kernel gives for bytes what it gives for int32', () => {
  for (const name of sampledKernels) {
    // Kernels of floats take int32 too, as indices and shapes.
    for (const dtype of acceptedDtypes(name).filter((each) => /32$/.test(each))) {
      const call = () => withoutLeaks(() => evaluate(() => callSample(name, dtype).outputs));
      assert.deepEqual(storingBytes(call), call(), `${name} of ${dtype}`);
    }
  }
});

const modes = [
  [false, false],
  [true, false],
  [false, true],
];

/** Each draws an op for images of a shape. */
const moves = [
  () => (x) => x,
  (random, shape) => {
    const begin = shape.map((length) => random.int(0, length - 1));
    const size = shape.map((length, axis) => random.int(1, length - begin[axis]));
    return (x) => tf.slice(x, begin, size);
  },
  (random) => {
    const axis = random.int(0, 3);
    return (x) => tf.concat([x, tf.reverse(x, axis)], axis);
  },
  () => (x) => tf.concat([x, tf.add(x, tf.scalar(300, 'int32'))], 3),
  () => (x) => tf.expandDims(tf.unstack(x)[0]),
  () => (x) => tf.cast(x, 'float32'),
];

const readers = [
  () => (x) => x,
  ...['resizeBilinear', 'resizeNearestNeighbor'].map((name) => (random) => {
    // Sizes that are powers of two keep the positions exact on cpu too.
    const args = [random.list(2, () => random.pick([1, 2, 4, 16])), ...random.pick(modes)];
    if (args[1]) args[0] = args[0].map((size) => size + 1);
    return (x) => tf.image[name](x, ...args);
  }),
  (random) => {
    const boxes = random.list(3, () => random.list(4, () => random.float(-0.2, 1.2)));
    const args = [random.shape(2, 1, 6), random.pick(['bilinear', 'nearest']), -7];
    return (x) => tf.image.cropAndResize(x, boxes, [0, x.shape[0] - 1, 0], ...args);
  },
  () => (x) => tf.sub(tf.div(x, 127.5), [1]),
  () => (x) => tf.mul(x, tf.slice(x, [0, 0, 0, 0], [-1, -1, -1, 1])),
  () => (x) => tf.transpose(x),
];

for (const [storage, store] of [
  ['bytes', storingBytes],
  ['int32', (work) => work()],
]) {
  test(`images of ${storage} are moved, resized and cropped as on cpu`, () => {
    const draw = (random) => {
      const shape = [
        random.int(1, 2),
        ...random.shape(2, 1, 13),
        random.pick([1, 2, 3, 3, 4, 5, 9]),
      ];
      const [move, read] = [random.pick(moves)(random, shape), random.pick(readers)(random)];
      const tolerance = { absolute: 1e-3 };
      return { inputs: [drawPixels(random, shape)], run: (x) => read(move(x)), tolerance };
    };
    forEachSeed('images', 300, draw, (drawn) => store(() => check(drawn)));
  });
}

test('a cast to float32 before a resize or a crop that shrinks is never computed', () => {
  const inputs = [drawPixels(new Random(1), [20, 30, 3])];
  const floats = (x) => tf.expandDims(tf.cast(x, 'float32'));
  for (const [run, steps] of [
    [(x) => tf.image.resizeBilinear(floats(x), [4, 5]), ['resize']],
    [(x) => tf.image.resizeNearestNeighbor(floats(x), [4, 5]), ['resize']],
    [(x) => tf.image.cropAndResize(floats(x), [[0, 0, 1, 1]], [0], [4, 5]), ['crop_and_resize']],
    [(x) => tf.image.resizeBilinear(floats(x), [40, 50]), ['to_float', 'resize']],
  ]) {
    assert.deepEqual(storingBytes(() => planAndRun(run, inputs)).steps, steps);
  }
});

test('an enlarged image of integers is converted before a 1x1 convolution', () => {
  const random = new Random(1);
  const inputs = [drawPixels(random, [1, 3, 4, 3]), random.tensor([1, 1, 3, 2])];
  const run = (x, w) => tf.conv2d(tf.image.resizeBilinear(x, [12, 16]), w, 1, 'same');
  const [expected] = onCpu(() => evaluate(run, inputs));
  assertSame(storingBytes(() => planAndRun(run, inputs)).result, expected, { absolute: 1e-3 });
});

const frameOf = (height, width) =>
  tf.browser.fromPixels({ data: new Uint8Array(height * width * 4).fill(200), height, width });

/** The most memory that `work` takes beside the tensors that were there. */
function peakBytesOf(work) {
  const before = tf.memory().tensorBytes;
  tf.tidy(() => void work().dataSync());
  return tf.memory().peakTensorBytes - before;
}

test('a frame takes a byte for each sample, and is resized and cropped with no larger copy', () => {
  const before = tf.memory().tensorBytes;
  const frame = frameOf(200, 300);
  assert.deepEqual([frame.dtype, frame.dataSync().constructor], ['int32', Int32Array]);
  assert.ok(tf.memory().tensorBytes - before < 1.1 * frame.size);
  const whole = tf.tensor(frame.dataSync(), frame.shape);
  for (const work of [
    () => tf.image.resizeBilinear(frame, [8, 8]),
    () => tf.image.resizeBilinear(whole, [8, 8]),
    () => tf.image.resizeNearestNeighbor(frame, [8, 8]),
    () => tf.image.resizeBilinear(tf.slice(frame, [0, 50, 0], [200, 200, 3]), [8, 8]),
    () => tf.image.cropAndResize(tf.expandDims(frame), [[0, 0, 1, 1]], [0], [8, 8]),
  ]) {
    assert.ok(peakBytesOf(work) < frame.size, String(work));
  }
  tf.dispose([frame, whole]);
});

test('an op that needs int32 converts a frame once, and the copy goes with the frame', () => {
  const before = tf.memory().tensorBytes;
  withoutLeaks(() => {
    const frame = frameOf(200, 300);
    const lookUp = () => tf.gatherND(frame, tf.tensor([[5, 6]], undefined, 'int32'));
    assert.ok(peakBytesOf(lookUp) >= 4 * frame.size);
    assert.ok(peakBytesOf(lookUp) < 1000);
    frame.dispose();
  });
  assert.equal(tf.memory().tensorBytes, before);
});

test('bytes are int32 to every read, to a variable and to another backend', async () => {
  const pixels = drawPixels(new Random(1), [4, 5, 3]);
  const image = storingBytes(() => toTensor(pixels));
  const pending = tf.reverse(image);
  assert.deepEqual(await pending.data(), Int32Array.from(pixels.values).reverse());
  assert.deepEqual(
    tf.backend().readSync(image.dataId, 7, 9),
    Int32Array.from(pixels.values.slice(7, 9)),
  );
  const variable = tf.variable(image);
  tf.tidy(() => variable.assign(tf.mul(variable, tf.scalar(-2, 'int32'))));
  assert.deepEqual(
    toData(variable).values,
    pixels.values.map((value) => 0 - 2 * value),
  );
  assert.deepEqual(
    onCpu(() => evaluate(() => tf.sub(image, tf.scalar(256, 'int32'))))[0].values,
    pixels.values.map((value) => value - 256),
  );
  assert.deepEqual(evaluate(() => tf.abs(image))[0], pixels);
  tf.dispose([image, pending, variable]);
});
