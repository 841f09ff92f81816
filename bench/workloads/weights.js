import * as tf from '@tensorflow/tfjs-core';
import { noise } from '../../common/models/noise.js';

const multiply = (x, weights) =>
  weights.rank === 2 ? tf.matMul(x, weights) : tf.conv2d(x, weights, 1, 'same');

/**
 * Times layers that each have weights of their own, and gives the growth of the process as
 * `residentBytes`. The layers take the weight shapes in turn.
 */
export function stack({ inputShape, weightShapes, layers, inInt8 = false }) {
  const valueSets = weightShapes.map((shape) => {
    const size = tf.util.sizeFromShape(shape);
    const scale = Math.sqrt((3 * shape.at(-1)) / size);
    return noise(size, 1).map((value) => value * scale);
  });
  const inputs = [2, 3].map((seed) => noise(tf.util.sizeFromShape(inputShape), seed));
  const before = process.memoryUsage.rss();
  const allWeights = Array.from({ length: layers }, (_, layer) => {
    const kind = layer % weightShapes.length;
    return tf.tensor(valueSets[kind], weightShapes[kind]);
  });
  if (inInt8) {
    const weights = new WeakSet(allWeights.map(({ dataId }) => dataId));
    tf.backend().context.int8Requests.add({ weights, taken: new WeakSet() });
  }
  return (run) => {
    tf.tidy(() => {
      const x = tf.tensor(inputs[run % 2], inputShape);
      tf.tidy(() => allWeights.reduce((y, weights) => tf.tanh(multiply(y, weights)), x)).dataSync();
    });
    return { residentBytes: process.memoryUsage.rss() - before };
  };
}
