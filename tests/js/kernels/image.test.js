import assert from 'node:assert/strict';
import { test } from 'node:test';
import { onCpu, tf } from '../support/backend.js';
import { check, checkRefusal, evaluate, sweep, withoutLeaks } from '../support/differential.js';
import { checkKernelRefusals, ints, realTypes } from '../support/indices.js';
import { Random } from '../support/random.js';

const methods = ['nearest', 'bilinear'];
const fillModes = ['constant', 'reflect', 'wrap', 'nearest'];

function drawImages(random, { batch = random.int(1, 3), dtype = 'float32', channels } = {}) {
  const depth = channels ?? random.pick([0, 1, 2, 3, 4, 5, 9]);
  const shape = [batch, ...random.shape(2, random.chance(0.1) ? 0 : 1, 7), depth];
  return random.tensor(shape, dtype, { special: random.pick([0, 0.05]) });
}

sweep('cropAndResize', 400, (random) => {
  const images = drawImages(random, { dtype: random.pick(realTypes) });
  const count = random.int(0, 4);
  const corner = () =>
    random.chance(0.6)
      ? random.float(-0.2, 1.2)
      : random.pick([0, 0.5, 1, 0, 0.5, 1, NaN, Infinity, -Infinity, 1e30]);
  const boxes = { shape: [count, 4], values: random.list(4 * count, corner) };
  const owners = random.tensor([count], 'int32', { low: 0, high: images.shape[0] });
  const attrs = [random.shape(2, 1, 6), random.pick(methods), random.pick([0, -7])];
  return {
    inputs: [images, boxes, owners],
    run: (...inputs) => tf.image.cropAndResize(...inputs, ...attrs),
    attrs,
  };
});

sweep('a crop that ends on the edge of its image stays inside', 300, (random) => {
  const [size, crop] = [random.shape(2, 2, 600), random.shape(2, 2, 300)];
  const ends = random.list(2, () =>
    random.pick([
      [0, 1],
      [1, 0],
      [random.float(0, 1), 1],
      [random.float(0, 1), 0],
    ]),
  );
  const box = [ends[0][0], ends[1][0], ends[0][1], ends[1][1]];
  const method = random.pick(methods);
  const run = () =>
    tf.min(tf.image.cropAndResize(tf.fill([1, ...size, 1], 1), [box], [0], crop, method));
  return { size, crop, box, run, reference: () => ({ shape: [], values: [1] }) };
});

test('a point is outside only if it lies further out than its corners are rounded', () => {
  const cropped = (box, width) =>
    tf.image.cropAndResize(tf.ones([1, 1, 11, 1]), [box], [0], [1, width]);
  check({
    run: () => [cropped([0, -0.1, 0, 1.1], 13), cropped([0, -1e-9, 0, 1 + 2 ** -22], 3)],
    reference: () => [
      { shape: [1, 1, 13, 1], values: [0, ...Array(11).fill(1), 0] },
      { shape: [1, 1, 3, 1], values: [0, 1, 0] },
    ],
  });
});

function drawMatrix(random) {
  const entry = () => (random.chance() ? random.int(-4, 4) / 2 : random.float(-3, 3));
  return [...random.list(6, entry), ...random.list(2, () => random.pick([0, 0, -0.5, 0.1]))];
}

// cpu transforms only the first image of a batch, so it is given one at a time.
function transformEach(images, matrices, attrs) {
  const run = (all, maps) => {
    const rows = tf.split(maps, maps.shape[0]);
    const each = (image, index) => tf.image.transform(image, rows[index] ?? rows[0], ...attrs);
    return tf.concat(tf.split(all, all.shape[0]).map(each));
  };
  return onCpu(() => evaluate(run, [images, matrices]));
}

sweep('transform', 400, (random) => {
  const images = drawImages(random, { channels: random.pick([1, 3, 4, 5]) });
  const count = random.pick([1, images.shape[0]]);
  const values = random.list(count, () => drawMatrix(random)).flat();
  if (random.chance(0.1)) values[random.int(0, 7)] = random.pick([NaN, Infinity, -Infinity]);
  const attrs = [
    random.pick(methods),
    random.pick(fillModes),
    random.int(0, 3),
    random.shape(2, 1, 7),
  ];
  return {
    inputs: [images, { shape: [count, 8], values }],
    run: (...inputs) => tf.image.transform(...inputs, ...attrs),
    reference: (...inputs) => transformEach(...inputs, attrs),
    attrs,
  };
});

test('a huge coordinate reads the fill value, or a pixel where the edges repeat', () => {
  for (const shift of [3e9, -3e9, 1e38, -1e38]) {
    for (const [method, mode] of methods.flatMap((one) => fillModes.map((other) => [one, other]))) {
      const matrix = [[1, 0, shift, 0, 1, shift, 0, 0]];
      check({
        run: () => tf.image.transform(tf.ones([1, 3, 3, 1]), matrix, method, mode, 5, [1, 1]),
        reference: () => ({ shape: [1, 1, 1, 1], values: [mode === 'constant' ? 5 : 1] }),
      });
    }
  }
});

sweep('rotateWithOffset', 200, (random) => {
  const hasColour = random.chance();
  const images = drawImages(random, hasColour ? { channels: random.int(1, 4) } : {});
  const attrs = [
    random.pick([random.float(-7, 7), (random.int(-4, 4) * Math.PI) / 2, NaN]),
    hasColour ? [10, 20, 30] : random.int(0, 3),
    random.pick([0.5, [0.25, 0.75], [random.float(), 1e30]]),
  ];
  return { inputs: [images], run: (x) => tf.image.rotateWithOffset(x, ...attrs), attrs };
});

/** Draws on a stand-in for a canvas, since Node has none, and returns what it was given. */
function drawn(t, image, options) {
  t.mock.method(console, 'warn', () => {});
  globalThis.ImageData = class {
    constructor(data, width, height) {
      Object.assign(this, { data, width, height });
    }
  };
  t.after(() => delete globalThis.ImageData);
  const putImageData = t.mock.fn();
  const canvas = { getContext: () => ({ putImageData }) };
  tf.tidy(() =>
    tf.browser.draw(tf.tensor(image.values, image.shape, image.dtype), canvas, options),
  );
  const [{ data }] = putImageData.mock.calls[0].arguments;
  return { width: canvas.width, height: canvas.height, data };
}

test('draw puts the same bytes on a canvas as on cpu', (t) => {
  const random = new Random(1);
  for (const depth of [[], [1], [3], [4]]) {
    for (const [dtype, high] of Object.entries({ float32: 1, int32: 255 })) {
      const image = random.tensor([3, 5, ...depth], dtype, { low: 0, high });
      if (dtype === 'float32') image.values.splice(0, 3, NaN, 0.5, 1);
      const draw = () => drawn(t, image, { imageOptions: { alpha: 0.5 } });
      assert.deepEqual(withoutLeaks(draw), onCpu(draw));
    }
  }
  checkRefusal(() => drawn(t, { shape: [1, 1], values: [1.5] }), /^Draw: .*range \[0 - 1\]/);
});

test('pixels survive fromPixels and toPixels', async () => {
  const data = Uint8Array.of(1, 2, 3, 255, 4, 5, 6, 255);
  const image = tf.browser.fromPixels({ data, width: 2, height: 1 });
  assert.deepEqual([...(await tf.browser.toPixels(image))], [...data]);
  image.dispose();
});

test('bad shapes and attributes are refused', () => {
  const image = () => tf.ones([2, 2, 2, 5]);
  const crop = (shape, owners) => () => ({
    image: image(),
    boxes: tf.ones(shape),
    boxInd: ints(owners),
  });
  const warp = (shape) => () => ({ image: image(), transforms: tf.ones(shape) });
  const cropSize = [2, 2];
  const nearest = { interpolation: 'nearest' };
  checkKernelRefusals([
    ['CropAndResize', crop([1, 4], [-1]), { cropSize }, /must not be negative/],
    ['CropAndResize', crop([2, 4], [0]), { cropSize }, /each of the 2 boxes/],
    ['CropAndResize', crop([1, 3], [0]), { cropSize }, /4 columns/],
    ['CropAndResize', crop([1, 4], [0]), { cropSize: [2] }, /cropSize/],
    ['CropAndResize', crop([1, 4], [0]), { cropSize, method: 'cubic' }, /nearest or bilinear/],
    ['Transform', warp([3, 8]), nearest, /\[1,8\] or \[2,8\]/],
    ['Transform', warp([1, 8]), { ...nearest, fillMode: 'mirror' }, /fillMode/],
    ['Transform', warp([1, 8]), { ...nearest, outputShape: [65536, 65536] }, /too large/],
    ['RotateWithOffset', () => ({ image: tf.ones([2, 2]) }), { radians: 1 }, /rank 4/],
    ['RotateWithOffset', () => ({ image: image() }), { fillValue: [1, 2, 3] }, /5 channels/],
  ]);
});
