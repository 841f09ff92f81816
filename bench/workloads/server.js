/** A server: many clients send photos of 1080p to a short model or a long one. */

import * as tf from '@tensorflow/tfjs-core';
import { seededWeights } from '../../common/models/noise.js';

const photoShape = [1, 1080, 1920, 3];
const clientCount = 32;
/** One request in this many goes to the long model. */
const longEvery = 4;

function convnet(side, channels, layers) {
  const weight = seededWeights();
  const widths = [3, ...Array(layers).fill(channels)];
  const filters = widths.slice(1).map((outputs, layer) => weight(3, 3, widths[layer], outputs));
  const layer = (x, filter) => tf.relu(tf.conv2d(x, filter, 1, 'same'));
  return (photo) => {
    const image = tf.div(tf.image.resizeBilinear(photo, [side, side]), 255);
    return tf.mean(filters.reduce(layer, image), [1, 2]);
  };
}

const percentile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.ceil(share * values.length) - 1];

/** Runs `requestsEach` requests of every client, all clients at once or one after another. */
async function serve(models, pixels, requestsEach, isConcurrent) {
  const latencies = { short: [], long: [] };
  const waits = [];
  let callersMs = 0;
  let lastTurn = performance.now();
  let immediate = setImmediate(function lap() {
    const now = performance.now();
    waits.push(now - lastTurn - callersMs);
    [lastTurn, callersMs] = [now, 0];
    immediate = setImmediate(lap);
  });

  async function request(kind) {
    const start = performance.now();
    const result = tf.tidy(() => models[kind](tf.tensor(pixels, photoShape, 'int32')));
    callersMs += performance.now() - start;
    await result.data();
    result.dispose();
    latencies[kind].push(performance.now() - start);
  }

  async function client(index) {
    for (let count = 0; count < requestsEach; count++) {
      await new Promise(setImmediate);
      await request((index + count) % longEvery === 0 ? 'long' : 'short');
    }
  }

  tf.memory();
  const start = performance.now();
  const indices = Array.from({ length: clientCount }, (_, index) => index);
  if (isConcurrent) await Promise.all(indices.map(client));
  else for (const index of indices) await client(index);
  const ms = performance.now() - start;
  clearImmediate(immediate);
  const { peakTensorBytes, cacheBytes } = tf.memory();
  return {
    ms,
    longestWaitMs: percentile(waits, 1),
    shortMs: percentile(latencies.short, 0.95),
    longMs: percentile(latencies.long, 0.5),
    peakBytes: peakTensorBytes + cacheBytes,
    heapBytes: tf.memory().heapBytes,
  };
}

/** Returns `pairs` of runs, which alternate. The heap never shrinks, so the first is one by one. */
export async function server({ pairs, requestsEach }) {
  const models = { short: convnet(64, 16, 4), long: convnet(192, 48, 20) };
  const pixels = Int32Array.from({ length: tf.util.sizeFromShape(photoShape) }, (_, i) => i % 251);
  await serve(models, pixels, 1, false);
  const runs = [];
  for (let pair = 0; pair < pairs; pair++) {
    const alone = await serve(models, pixels, requestsEach, false);
    runs.push({ alone, together: await serve(models, pixels, requestsEach, true) });
  }
  return runs;
}
