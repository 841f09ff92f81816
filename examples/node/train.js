// Usage: npm run train
// Teaches a small convnet to tell rings, boxes, crosses and diamonds apart in noisy pictures.
import * as tf from '@tensorflow/tfjs-core';
import { initializers, layers, sequential } from '@tensorflow/tfjs-layers';
import 'tfjs-backend-xnnpack';

const side = 28;

/** How far a point is from each shape's outline, given its offset from the centre. */
const outlines = [
  (x, y, radius) => Math.hypot(x, y) - radius,
  (x, y, radius) => Math.max(x, y) - radius,
  (x, y, radius) => (Math.max(x, y) > radius ? Infinity : Math.min(x, y)),
  (x, y, radius) => x + y - radius,
];

function drawShape(outline, [left, top, size]) {
  const [centreX, centreY, radius] = [10 + 8 * left, 10 + 8 * top, 5 + 4 * size];
  return Array.from({ length: side * side }, (_, i) => {
    const [x, y] = [(i % side) - centreX, Math.floor(i / side) - centreY];
    return Math.max(0, 1.2 - Math.abs(outline(Math.abs(x), Math.abs(y), radius)));
  });
}

function generate(count, seed) {
  return tf.tidy(() => {
    const placements = tf.randomUniform([count, 3], 0, 1, 'float32', seed).arraySync();
    const labels = placements.map((_, i) => i % outlines.length);
    const pixels = placements.flatMap((placement, i) => drawShape(outlines[labels[i]], placement));
    const shape = [count, side, side, 1];
    const images = tf.add(
      tf.tensor(pixels, shape),
      tf.randomNormal(shape, 0, 0.2, 'float32', seed),
    );
    return [images, tf.oneHot(labels, outlines.length)];
  });
}

if (!(await tf.setBackend('wasm'))) throw new Error('the wasm backend did not start');

// Seeded, as the data is, so that every run prints the same losses.
const kernelInitializer = initializers.glorotUniform({ seed: 1 });
const conv = { kernelSize: 3, activation: 'relu', kernelInitializer };
const model = sequential({
  layers: [
    layers.conv2d({ ...conv, filters: 16, inputShape: [side, side, 1] }),
    layers.maxPooling2d({ poolSize: 2 }),
    layers.conv2d({ ...conv, filters: 32 }),
    layers.maxPooling2d({ poolSize: 2 }),
    layers.flatten(),
    layers.dense({ units: outlines.length, activation: 'softmax', kernelInitializer }),
  ],
});
model.compile({
  optimizer: tf.train.adam(0.004),
  loss: 'categoricalCrossentropy',
  metrics: ['accuracy'],
});

function report(epoch, { loss, val_acc }) {
  const accuracy = `${Math.round(100 * val_acc)}%`.padStart(4);
  const bar = '█'.repeat(Math.round(30 * loss));
  console.log(
    `epoch ${epoch + 1}  loss ${loss.toFixed(3)}  unseen pictures ${accuracy} right  ${bar}`,
  );
}

const [training, validation] = [generate(768, 1), generate(128, 2)];
const start = performance.now();
await model.fit(...training, {
  epochs: 6,
  batchSize: 32,
  validationData: validation,
  shuffle: false,
  verbose: 0,
  callbacks: { onEpochEnd: report },
});
const seconds = ((performance.now() - start) / 1000).toFixed(1);
console.log(`Trained in ${seconds} s with ${tf.backend().variant}`);
