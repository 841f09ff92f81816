// The top of the 4 GB heap. The tests share one backend, and run in order.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { check, checkRefusal, evaluate } from '../support/differential.js';
import { Random } from '../support/random.js';

const megabyte = 2 ** 20;
const gigabyte = 2 ** 30;
const outOfMemory = { name: 'Error', message: /out of memory/ };

const last = (tensor) => evaluate(() => tf.slice(tensor, tensor.size - 1))[0].values[0];

/** A tensor whose values are in the heap, not pending. */
function resident(bytes, value) {
  const tensor = tf.fill([bytes / 4], value);
  try {
    assert.equal(last(tensor), value);
    return tensor;
  } catch (error) {
    tensor.dispose();
    throw error;
  }
}

/** Takes blocks of one size until the heap has room for no more. */
function exhaust(bytes) {
  const blocks = [];
  assert.throws(() => {
    for (;;) blocks.push(resident(bytes, blocks.length));
  }, outOfMemory);
  return blocks;
}

test('a size that overflows 32 bits is refused', () => {
  const [column, row] = [
    [2 ** 16, 1],
    [1, 2 ** 16],
  ].map((shape) => () => tf.ones(shape));
  const tooLarge = /too large/;
  checkRefusal(() => tf.add(column(), row()), tooLarge);
  checkRefusal(() => tf.matMul(column(), row()), tooLarge);
  checkRefusal(() => tf.tile(row(), [2 ** 16, 1]), tooLarge);
  checkRefusal(
    () =>
      tf.pad(row(), [
        [0, 2 ** 16],
        [0, 0],
      ]),
    tooLarge,
  );
  checkRefusal(() => tf.image.resizeBilinear(tf.ones([2, 2, 1]), [2 ** 16, 2 ** 16]), tooLarge);
  checkRefusal(() => tf.fill([2 ** 30], 1), tooLarge);
});

test('one tensor may be larger than 2 GB', () => {
  const size = (2 * gigabyte + 64 * megabyte) / 4;
  check({
    run() {
      const x = tf.range(0, size, 1, 'int32');
      const rows = tf.reshape(x, [-1, 2]);
      return [tf.slice(x, size - 2), tf.gather(rows, [size / 2 - 1]), tf.max(x), tf.argMax(x)];
    },
    reference: () => [
      { shape: [2], dtype: 'int32', values: [size - 2, size - 1] },
      { shape: [1, 2], dtype: 'int32', values: [size - 2, size - 1] },
      { shape: [], dtype: 'int32', values: [size - 1] },
      { shape: [], dtype: 'int32', values: [size - 1] },
    ],
  });
});

test('tensors above the 2 GB mark compute right', () => {
  const ballast = resident(2 * gigabyte + 64 * megabyte, 1);
  const random = new Random(1);
  // Each is too large for the gaps below the ballast.
  const shapes = [
    [1, 96, 96, 32],
    [3, 3, 32, 2],
    [3, 3, 32, 1],
  ];
  check({
    inputs: shapes.map((shape) => random.tensor(shape)),
    run: (x, filter, depthwise) => [
      tf.relu(tf.conv2d(x, filter, 2, 'same')),
      tf.depthwiseConv2d(x, depthwise, 1, 'same'),
      tf.matMul(tf.reshape(x, [-1, 288]), tf.reshape(filter, [288, 2])),
      ...Object.values(tf.maxPoolWithArgmax(x, 2, 2, 'valid')),
      tf.mirrorPad(
        x,
        [
          [0, 0],
          [1, 1],
          [2, 2],
          [0, 0],
        ],
        'reflect',
      ),
      tf.spaceToBatchND(
        x,
        [2, 2],
        [
          [0, 0],
          [0, 0],
        ],
      ),
      tf.transpose(tf.exp(x)),
      tf.sum(x, 1),
    ],
    tolerance: { absolute: 1e-4 },
  });
  assert.equal(last(ballast), 1);
  ballast.dispose();
});

test('running out of memory throws, spoils nothing, and passes once there is room', () => {
  const blocks = exhaust(256 * megabyte);
  assert.ok(tf.memory().heapBytes > 3.7 * gigabyte, `the heap is ${tf.memory().heapBytes} bytes`);
  assert.throws(() => tf.zeros([gigabyte / 8]), outOfMemory);
  assert.throws(() => tf.tidy(() => tf.concat(blocks.slice(0, 2)).dataSync()), outOfMemory);
  assert.deepEqual(blocks.map(last), [...blocks.keys()]);

  tf.dispose(blocks.splice(2));
  const joined = tf.concat(blocks);
  assert.equal(last(joined), 1);
  tf.dispose([joined, blocks]);
  assert.equal(tf.memory().numTensors, 0);
  assert.equal(tf.memory().tensorBytes, 0);
});

test('a read that ran out of memory succeeds when it is tried again with room', () => {
  const blocks = exhaust(256 * megabyte);
  const pending = tf.add(blocks[1], blocks[2]);
  assert.throws(() => pending.dataSync(), outOfMemory);
  assert.equal(last(blocks[4]), 4, 'work that fits goes on meanwhile');
  tf.dispose(blocks.splice(3));
  assert.equal(last(pending), 3);
  tf.dispose([pending, blocks]);
});
