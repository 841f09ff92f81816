import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { layers, sequential } from '@tensorflow/tfjs-layers';
import { onCpu, tf } from '../support/backend.js';
import { assertSame, evaluate, toTensor } from '../support/differential.js';
import { Random } from '../support/random.js';

const image = [8, 8, 2];
const architectures = {
  dense: () => [
    layers.dense({ inputShape: [6], units: 9, activation: 'relu' }),
    layers.dense({ units: 5, activation: 'tanh' }),
  ],
  convolutional: () => [
    layers.conv2d({
      inputShape: image,
      filters: 5,
      kernelSize: 3,
      padding: 'same',
      activation: 'relu',
    }),
    layers.maxPooling2d({ poolSize: 2 }),
    layers.conv2d({ filters: 6, kernelSize: 2, strides: 2, activation: 'elu' }),
    layers.flatten(),
  ],
  depthwise: () => [
    layers.depthwiseConv2d({
      inputShape: image,
      kernelSize: 3,
      depthMultiplier: 2,
      activation: 'relu6',
    }),
    layers.separableConv2d({ filters: 5, kernelSize: 3, strides: 2, padding: 'same' }),
    layers.globalAveragePooling2d({}),
  ],
  'batch-norm': () => [
    layers.conv2d({ inputShape: image, filters: 4, kernelSize: 3, useBias: false }),
    layers.batchNormalization(),
    layers.reLU(),
    layers.averagePooling2d({ poolSize: 2 }),
    layers.flatten(),
  ],
  LSTM: () => [layers.lstm({ inputShape: [5, 3], units: 6, recurrentInitializer: 'zeros' })],
};

/** A two-class model with seeded weights, and a batch whose class shows in its mean. */
function problem(architecture) {
  const random = new Random(1);
  const head = layers.dense({ units: 2, activation: 'softmax' });
  const model = sequential({ layers: [...architecture(), head] });
  const classes = random.list(16, (index) => index % 2);
  const noise = random.tensor([classes.length, ...model.inputs[0].shape.slice(1)]);
  const [x, y] = tf.tidy(() => {
    for (const weight of model.trainableWeights) {
      weight.write(toTensor(random.tensor(weight.shape, 'float32', { low: -0.4, high: 0.4 })));
    }
    const shift = tf.tensor(
      classes,
      noise.shape.map((size, axis) => (axis === 0 ? size : 1)),
    );
    return [tf.add(toTensor(noise), shift), tf.oneHot(classes, 2, 1, 0, 'float32')];
  });
  return { model, x, y };
}

function gradients(architecture) {
  const { model, x, y } = problem(architecture);
  const variables = model.trainableWeights.map((weight) => weight.read());
  const loss = () => tf.losses.logLoss(y, model.apply(x, { training: true }));
  const results = evaluate(() => {
    const { value, grads } = tf.variableGrads(loss, variables);
    return [value, ...variables.map(({ name }) => grads[name])];
  });
  tf.dispose([x, y]);
  model.dispose();
  return results;
}

for (const [name, architecture] of Object.entries(architectures)) {
  describe(`a ${name} model`, () => {
    test("has cpu's loss and gradients", () => {
      const expected = onCpu(() => gradients(architecture));
      for (const [index, actual] of gradients(architecture).entries()) {
        const largest = Math.max(...expected[index].values.map(Math.abs));
        assert.ok(largest > 0);
        assertSame(actual, expected[index], { absolute: 1e-4 * largest, relative: 0 });
      }
    });

    test('learns under model.fit, and its changing weights do not pile up', async () => {
      const { model, x, y } = problem(architecture);
      model.compile({ optimizer: tf.train.adam(0.02), loss: 'categoricalCrossentropy' });
      const fit = async (epochs) => {
        // By default the clock decides when fit yields, and the work that starts then has its own plan.
        const settings = { epochs, shuffle: false, verbose: 0, yieldEvery: 'never' };
        const { history } = await model.fit(x, y, settings);
        return { losses: history.loss, memory: tf.memory() };
      };
      // A long fit is read in parts, whose first and last steps have plans of their own.
      const [first, early, late] = [await fit(5), await fit(30), await fit(30)];
      assert.ok(late.losses.at(-1) < first.losses[0] / 4, `${first.losses}, ${late.losses}`);
      assert.equal(late.memory.numTensors, early.memory.numTensors);
      const cached = [early, late].map(({ memory }) => memory.cacheBytes);
      assert.ok(cached[1] <= cached[0], `the cache grew: ${cached}`);
    });
  });
}
