import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import {
  initializers,
  input,
  layers,
  loadLayersModel,
  model,
  sequential,
} from '@tensorflow/tfjs-layers';
import { tf } from '../support/backend.js';
import {
  checkPattern,
  checkRefused,
  compareWithPlain,
  noise,
  repeat,
  repeatAsync,
} from '../support/jit.js';

const batch = (seed, size = 8) => [noise([size, 4], seed), noise([size, 2], seed + 100)];

/** A linear model, and a step of `optimizer` on it. */
function regression(jit, optimizer) {
  const weights = [tf.variable(noise([4, 2], 1)), tf.variable(noise([2], 2))];
  const loss = (x, y) =>
    tf.losses.meanSquaredError(y, tf.add(tf.matMul(x, weights[0]), weights[1]));
  return { weights, step: jit((x, y) => optimizer.minimize(() => loss(x, y), true)) };
}

const optimizers = {
  sgd: () => tf.train.sgd(0.1),
  momentum: () => tf.train.momentum(0.1, 0.9, true),
  adagrad: () => tf.train.adagrad(0.1),
  adadelta: () => tf.train.adadelta(1),
  rmsprop: () => tf.train.rmsprop(0.05, 0.9, 0.5, undefined, true),
  adam: () => tf.train.adam(0.05),
  adamax: () => tf.train.adamax(0.05, 0.9, 0.999, undefined, 0.1),
};
for (const [name, makeOptimizer] of Object.entries(optimizers)) {
  test(`${name} is replayed, counts its steps, and takes a new learning rate`, async () => {
    const { pattern } = await compareWithPlain(({ jit, see }) => {
      const optimizer = makeOptimizer();
      const { weights, step } = regression(jit, optimizer);
      repeat(10, (call) => {
        if (call === 5 && optimizer.setLearningRate) optimizer.setLearningRate(0.01);
        else if (call === 5) optimizer.learningRate = 0.01;
        see([step(...batch(call)), ...weights, optimizer.iterations]);
      });
    });
    assert.match(pattern, /^\.{2,3}R+\.\.RRR$/);
  });
}

test('a learning rate that changes at every step is followed', () =>
  checkRefused(/settings have changed|recorded/, ({ jit, see }) => {
    const optimizer = tf.train.adam(0.1);
    const { weights, step } = regression(jit, optimizer);
    repeat(20, (call) => {
      optimizer.learningRate *= 0.9;
      see([step(...batch(call)), ...weights]);
    });
  }));

test("a schedule inside the function that reads the optimiser's count runs plainly", () =>
  checkRefused(/iterations/, ({ jit, see }) => {
    const optimizer = tf.train.adam(0.1);
    const { weights, step } = regression((fn) => fn, optimizer);
    const scheduled = jit((x, y) => {
      optimizer.learningRate = optimizer.iterations < 6 ? 0.1 : 0.001;
      return step(x, y);
    });
    repeat(8, (call) => see([scheduled(...batch(call)), ...weights]));
  }));

test('a variable can be frozen, unfrozen and assigned between steps', () =>
  checkPattern('..R..R..RR', ({ jit, see }) => {
    const { weights, step } = regression(jit, tf.train.sgd(0.1));
    repeat(10, (call) => {
      weights[1].trainable = call < 3 || call >= 6;
      if (call === 9) weights[0].assign(noise([4, 2], 7));
      see([step(...batch(call)), ...weights]);
    });
  }));

/** Layers without random weights. */
const seeded = { kernelInitializer: initializers.glorotUniform({ seed: 1 }) };
const recurrent = { ...seeded, recurrentInitializer: seeded.kernelInitializer };

function network(...hidden) {
  const first = layers.dense({ ...seeded, inputShape: [4], units: 6, activation: 'tanh' });
  return sequential({ layers: [first, ...hidden, layers.dense({ ...seeded, units: 2 })] });
}

function compiled(given, optimizer = 'adam') {
  given.compile({ optimizer, loss: 'meanSquaredError', metrics: ['mae'] });
  return given;
}

test('predict follows new weights, and takes any number of samples', () =>
  checkPattern('.RRRRR.', ({ jit, see }) => {
    const net = jit(network());
    repeat(3, (call) => see(net.predict(batch(call)[0])));
    net.setWeights(net.getWeights().map((weights) => tf.add(weights, 1)));
    see(net.predict(batch(3)[0]));
    see(net.predictOnBatch(batch(4)[0]));
    see(net.predict(batch(5, 40)[0], { batchSize: 8 }));
    see(net.predict(batch(6, 43)[0], { batchSize: 8 }));
    assert.throws(() => net.predict(noise([8, 5], 0)), /expected .* to have shape/);
  }));

test('a functional model with two inputs and two outputs predicts and executes', () =>
  checkPattern('RRR.RR', ({ jit, see }) => {
    const inputs = [input({ shape: [4] }), input({ shape: [2] })];
    const hidden = layers.dense({ ...seeded, units: 2, name: 'hidden' }).apply(inputs[0]);
    const net = jit(model({ inputs, outputs: [hidden, layers.add().apply([hidden, inputs[1]])] }));
    repeat(3, (call) => see(net.predict(batch(call, 12), { batchSize: 4 })));
    repeat(3, (call) => see(net.execute(batch(call), hidden.name)));
  }));

test('a Sequential may grow after jit', () =>
  checkPattern('.RR.RR', ({ jit, see }) => {
    const net = jit(network());
    repeat(3, (call) => see(net.predict(batch(call)[0])));
    net.add(layers.reLU());
    net.build();
    repeat(3, (call) => see(net.predict(batch(call)[0])));
  }));

test('trainOnBatch follows compile, frozen layers and batch normalization', () =>
  checkPattern('..RRR..RRR', async ({ jit, see }) => {
    const net = jit(compiled(network(layers.batchNormalization())));
    const train = async (call) =>
      see([...(await net.trainOnBatch(...batch(call))), ...net.getWeights()]);
    await repeatAsync(5, train);
    net.layers[0].trainable = false;
    net.compile({ optimizer: 'rmsprop', loss: 'meanAbsoluteError', metrics: ['mse'] });
    await repeatAsync(5, train);
  }));

test('fit replays its steps and its validation, with dropout and a schedule', async (t) => {
  const { pattern } = await compareWithPlain(async ({ jit, see }) => {
    let draws = 0;
    t.mock.method(Math, 'random', () => (++draws * 0.618) % 1);
    const net = compiled(jit(network(layers.dropout({ rate: 0.3 }))));
    const callbacks = {
      onBatchEnd: (_, logs) => see([logs.loss, logs.mae]),
      onEpochEnd(_, logs) {
        see([logs.val_loss, net.optimizer.iterations]);
        net.optimizer.learningRate /= 2;
      },
    };
    const options = {
      batchSize: 8,
      epochs: 2,
      validationData: batch(1, 24),
      callbacks,
      verbose: 0,
    };
    await net.fit(...batch(0, 48), options);
    see(net.getWeights());
  });
  assert.equal(pattern, '..RRRRR.RRRRRRR');
});

test('training is saved and resumed', () =>
  checkPattern('..RRR.RRRR', async ({ jit, see }) => {
    const train = (net) => async (call) =>
      see([...(await net.trainOnBatch(...batch(call))), net.optimizer.iterations]);
    const net = jit(compiled(network()));
    await repeatAsync(5, train(net));
    let saved;
    const keep = async (artifacts) => {
      saved = artifacts;
    };
    await net.save(tf.io.withSaveHandler(keep), { includeOptimizer: true });
    await repeatAsync(5, train(jit(await loadLayersModel(tf.io.fromMemory(saved)))));
  }));

test("an optimiser's state can be set back", () =>
  checkPattern('...RR..RRR', async ({ jit, see }) => {
    const optimizer = tf.train.adam(0.1);
    const { weights, step } = regression(jit, optimizer);
    let state;
    await repeatAsync(10, async (call) => {
      if (call === 4) {
        const named = await optimizer.getWeights();
        state = named.map(({ name, tensor }) => ({ name, tensor: tf.clone(tensor) }));
      }
      if (call === 5) await optimizer.setWeights(state);
      see([step(...batch(call)), ...weights, optimizer.iterations]);
    });
  }));

function rnn(stateful) {
  const layer = layers.lstm({ ...recurrent, units: 2, batchInputShape: [8, 3, 4], stateful });
  return compiled(sequential({ layers: [layer] }));
}
const sequences = (seed) => noise([8, 3, 4], seed);

test('an RNN is replayed', () =>
  checkPattern('.RR..RRR', async ({ jit, see }) => {
    const net = jit(rnn(false));
    repeat(3, (call) => see(net.predict(sequences(call))));
    await repeatAsync(5, async (call) =>
      see(await net.trainOnBatch(sequences(call), batch(call)[1])),
    );
  }));

test('a stateful RNN carries its state, with and without resets', () =>
  checkRefused(/RNN with state/, async ({ jit, see }) => {
    const net = jit(rnn(true));
    await repeatAsync(12, async (call) => {
      if (call < 3 || call === 9) net.resetStates();
      see(net.predict(sequences(call)));
      if (call > 4) see(await net.trainOnBatch(sequences(call), batch(call)[1]));
    });
  }));

test('an embedding is trained', () =>
  checkPattern('..RRR', async ({ jit, see }) => {
    const embeddingsInitializer = seeded.kernelInitializer;
    const embedding = layers.embedding({
      inputDim: 9,
      outputDim: 2,
      inputLength: 4,
      embeddingsInitializer,
    });
    const net = jit(
      compiled(sequential({ layers: [embedding, layers.globalAveragePooling1d({})] })),
    );
    const words = (x, scale) => tf.floor(tf.mul(tf.abs(x), scale));
    await repeatAsync(5, async (call) => {
      const [x, y] = batch(call);
      see([...(await net.trainOnBatch(words(x, 9), y)), ...net.getWeights()]);
    });
    await assert.rejects(net.trainOnBatch(words(batch(0)[0], 99), batch(0)[1]), /index value/);
  }));

test('an optimiser of another copy of TensorFlow.js is never frozen', () =>
  checkRefused(/another copy/, ({ jit, see }) => {
    const other = createRequire(import.meta.url)('@tensorflow/tfjs-core/dist/tf-core.js');
    const optimizer = other.train.adam(0.1);
    const { weights, step } = regression(jit, optimizer);
    repeat(6, (call) => {
      if (call === 4) optimizer.learningRate = 0.001;
      see([step(...batch(call)), ...weights]);
    });
  }));

test('an optimiser that wraps another keeps its own schedule', () =>
  checkRefused(/Decaying is not built in/, ({ jit, see }) => {
    class Decaying extends tf.Optimizer {
      steps = 0;
      inner = tf.train.adam(0.1);
      applyGradients(gradients) {
        if (++this.steps % 4 === 0) this.inner.learningRate /= 2;
        this.inner.applyGradients(gradients);
      }
    }
    const { weights, step } = regression(jit, new Decaying());
    repeat(9, (call) => see([step(...batch(call)), ...weights]));
  }));

test("a change of a layer's settings takes effect, in a nested model too", () =>
  checkPattern('.RRR.RRR', ({ jit, see }) => {
    const activation = layers.leakyReLU({ alpha: 0.1, inputShape: [4] });
    const net = jit(sequential({ layers: [sequential({ layers: [activation] })] }));
    repeat(8, (call) => {
      if (call === 4) activation.alpha = 0.5;
      see(net.predict(batch(call)[0]));
    });
  }));
