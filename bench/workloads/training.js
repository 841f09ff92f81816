import * as tf from '@tensorflow/tfjs-core';
import { layers, loadLayersModel, sequential } from '@tensorflow/tfjs-layers';
import { findModel } from '../../common/models/catalogue.js';
import { packagedModel } from '../../common/models/files.js';
import { noise, seededWeights } from '../../common/models/noise.js';
import { encoderBlock } from '../../common/models/seeded.js';
import { transform } from '../runner/backends.js';

const [batch, side, classes] = [32, 28, 10];

function convnet() {
  const model = sequential({
    layers: [
      layers.conv2d({
        inputShape: [side, side, 1],
        filters: 16,
        kernelSize: 3,
        activation: 'relu',
      }),
      layers.maxPooling2d({ poolSize: 2 }),
      layers.conv2d({ filters: 32, kernelSize: 3, activation: 'relu' }),
      layers.maxPooling2d({ poolSize: 2 }),
      layers.flatten(),
      layers.dense({ units: classes, activation: 'softmax' }),
    ],
  });
  model.compile({ optimizer: 'adam', loss: 'categoricalCrossentropy' });
  return model;
}

/** One step of Adam on a small convnet, from the upload of a batch to the read of its loss. */
export function step() {
  const model = transform(convnet());
  // More batches than the model can learn by heart while it is timed.
  const batches = Array.from({ length: 64 }, (_, seed) => ({
    images: noise(batch * side * side, 2 * seed),
    labels: Int32Array.from(noise(batch, 2 * seed + 1, [0, classes])),
  }));
  return async (run) => {
    const { images, labels } = batches[run % batches.length];
    const x = tf.tensor(images, [batch, side, side, 1]);
    const y = tf.tidy(() => tf.oneHot(labels, classes, 1, 0, 'float32'));
    await model.trainOnBatch(x, y);
    tf.dispose([x, y]);
  };
}

const widths = [16, 64, 64, 4];
const batchesInEpoch = 32;

const noiseOf = (shape, seed, range) => tf.tensor(noise(shape[0] * shape[1], seed, range), shape);

const samples = (count, seed) => [
  noiseOf([count, widths[0]], seed),
  noiseOf([count, widths.at(-1)], seed + 1),
];

/** One step of Adam on a small network in plain ops, with the read of its loss. */
export function smallStep() {
  const dense = widths.slice(1).map((width, index) => ({
    kernel: tf.variable(noiseOf([widths[index], width], index, [-0.2, 0.2])),
    bias: tf.variable(tf.zeros([width])),
  }));
  const forward = (input) =>
    dense.reduce((x, { kernel, bias }, index) => {
      const y = tf.add(tf.matMul(x, kernel), bias);
      return index < dense.length - 1 ? tf.relu(y) : y;
    }, input);
  const optimizer = tf.train.adam();
  const step = transform((x, y) =>
    optimizer.minimize(() => tf.losses.meanSquaredError(y, forward(x)), true),
  );
  const batches = Array.from({ length: 256 }, (_, index) => samples(batch, 10 + 2 * index));
  return async (run) => {
    const loss = step(...batches[run % batches.length]);
    await loss.data();
    loss.dispose();
  };
}

/** One epoch of `fit` on the same network. */
export function smallEpoch() {
  const dense = widths.slice(1).map((units, index) =>
    layers.dense({
      units,
      inputShape: [widths[index]],
      activation: index < widths.length - 2 ? 'relu' : 'linear',
    }),
  );
  const model = transform(sequential({ layers: dense }));
  model.compile({ optimizer: 'adam', loss: 'meanSquaredError' });
  const epochs = Array.from({ length: 8 }, (_, i) => samples(batchesInEpoch * batch, 10 + 2 * i));
  return async (run) => {
    await model.fit(...epochs[run % epochs.length], { batchSize: batch, verbose: 0 });
  };
}

/** The loss can be ready before the weights are. tf.time runs all pending work. */
const finishPendingWork = () => tf.time(() => {});

/** One step of Adam on MobileNetV2 at 224×224, of which the last three blocks and the head learn. */
export async function fineTune(images) {
  const { file, input } = findModel('nsfwjs-mobilenet_v2');
  const model = await loadLayersModel(packagedModel(file));
  const firstTrained = model.layers.findIndex(({ name }) => name.startsWith('block_14'));
  for (const [index, layer] of model.layers.entries()) layer.trainable = index >= firstTrained;
  model.compile({ optimizer: tf.train.adam(1e-5), loss: 'categoricalCrossentropy' });
  transform(model);
  const [shape, labels] = [input.shape.with(0, images), model.outputShape[1]];
  const pixels = [1, 2].map((seed) => noise(tf.util.sizeFromShape(shape), seed, input.range));
  return async (run) => {
    const x = tf.tensor(pixels[run % pixels.length], shape);
    const classes = Int32Array.from(noise(images, run, [0, labels]));
    const y = tf.tidy(() => tf.oneHot(classes, labels, 1, 0, 'float32'));
    await model.trainOnBatch(x, y);
    tf.dispose([x, y]);
    await finishPendingWork();
  };
}

const applying = (layer) => (x) => layer.apply(x);
const stockNorm = () => applying(layers.layerNormalization({ epsilon: 1e-5 }));
const stockDense = (_weight, _inputs, units) => applying(layers.dense({ units }));

/** One step of Adam on two encoder blocks of width 64, with 32 sequences of 64 tokens. */
export function transformerStep(hasStockNorm) {
  const shape = [batch, 64, 64];
  const seeded = seededWeights();
  const weight = (...dims) => tf.variable(seeded(...dims));
  const parts = { linear: stockDense, norm: hasStockNorm ? stockNorm : undefined };
  const blocks = [1, 2].map(() => encoderBlock(weight, 64, 4, parts));
  const forward = (input) => blocks.reduce((x, block) => block(x), input);
  const tensorOf = (seed) => tf.tensor(noise(tf.util.sizeFromShape(shape), seed), shape);
  const batches = Array.from({ length: 16 }, (_, i) => [tensorOf(2 * i), tensorOf(2 * i + 1)]);
  // Layers make their weights at their first call.
  tf.tidy(() => void forward(batches[0][0]));
  const optimizer = tf.train.adam();
  const step = transform((x, y) =>
    optimizer.minimize(() => tf.mean(tf.squaredDifference(forward(x), y)), true),
  );
  return async (run) => {
    const loss = step(...batches[run % batches.length]);
    await loss.data();
    loss.dispose();
    await finishPendingWork();
  };
}
