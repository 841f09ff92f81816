import * as tf from '@tensorflow/tfjs-core';
import { operation } from './operation.js';

/** Maps noise in [-1, 1) to indices below `limit`. */
const indices = (x, limit) => tf.cast(tf.mul(tf.abs(x), limit - 1), 'int32');

const over = (name, shape, operate, weights) => ({ name, shape, operate, weights });

function chain(x) {
  let y = x;
  for (let i = 0; i < x.size; i++) y = tf.add(tf.slice(x, i, 1), tf.slice(y, 0, 1));
  return y;
}

/**
 * The first axis of each `shape` is the one that grows. Work that is bound by memory starts above
 * the last cache's size: a step across that edge measures the machine, at up to 57 times.
 */
export const cases = [
  // The baseline: what the larger size costs in cache misses and fresh pages, with next to no work.
  over('negation', [1e7], (x) => tf.neg(x)),
  over('conv', [2, 56, 56, 32], (x, w) => tf.conv2d(x, w, 1, 'same'), [[3, 3, 32, 32]]),
  over('depthwise', [50, 56, 56, 64], (x, w) => tf.depthwiseConv2d(x, w, 1, 'same'), [
    [3, 3, 64, 1],
  ]),
  over('matMul', [1000, 256], (x, w) => tf.matMul(x, w), [[256, 256]]),
  over('maxPool', [50, 56, 56, 64], (x) => tf.maxPool(x, 3, 2, 'same')),
  over('resizeBilinear', [32, 128, 128, 8], (x) => tf.image.resizeBilinear(x, [200, 200])),
  over('elementwise', [1e7], (x) => tf.sigmoid(tf.mul(x, x))),
  over('transpose', [10000, 1000], (x) => tf.transpose(x)),
  over('sum', [10000, 1000], (x) => tf.sum(x, 0)),
  over('cumsum', [1e7], (x) => tf.cumsum(x)),
  over('topk of a tenth', [1e5], (x) => tf.topk(x, x.size / 10).values),
  over('unique', [2e4], (x) => tf.unique(x).indices),
  over('fft of an odd length', [3001], (x) => tf.spectral.fft(tf.complex(x, x))),
  over('gather', [2e4], (x) => tf.gather(x, indices(x, x.size))),
  over('unsortedSegmentSum', [2e4], (x) => tf.unsortedSegmentSum(x, indices(x, x.size), x.size)),
  over('nonMaxSuppression', [1e4, 4], (x) => tf.image.nonMaxSuppression(x, tf.sum(x, 1), 100)),
  over('unstack and stack', [500, 64], (x) => tf.stack(tf.unstack(x))),
  over('a chain of small ops', [1000], chain),
];

export function scaled(name, factor) {
  const { shape, ...rest } = cases.find((candidate) => candidate.name === name);
  return operation({ ...rest, inputs: [shape.with(0, shape[0] * factor)] });
}
