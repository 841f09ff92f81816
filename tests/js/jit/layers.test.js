// Which LayersModels are replayed: those whose every part is built in.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { input, layers, model, regularizers, sequential } from '@tensorflow/tfjs-layers';
import { disposeRecordings, jit, whyNotReplayed } from 'tfjs-backend-xnnpack';
import { tf } from '../support/backend.js';
import { checkPattern, checkRefused, noise, repeat, repeatAsync } from '../support/jit.js';
import { Random } from '../support/random.js';

/** Initialisers and dropout draw their seeds from Math.random. */
function seedDraws(t) {
  const random = new Random(1);
  t.mock.method(Math, 'random', () => random.next());
}

const sequences = (seed) => noise([4, 3, 5], seed);

function network(hidden, compilation) {
  const last = [layers.flatten(), layers.dense({ units: 2 })];
  const net = sequential({ layers: [layers.inputLayer({ inputShape: [3, 5] }), hidden, ...last] });
  net.compile({ optimizer: 'sgd', loss: 'meanSquaredError', ...compilation });
  return net;
}

const predicting =
  (t, make) =>
  ({ jit, see }) => {
    seedDraws(t);
    const net = jit(make());
    repeat(4, (call) => see(net.predict(sequences(call))));
  };

const training =
  (t, make) =>
  async ({ jit, see }) => {
    seedDraws(t);
    const net = jit(make());
    await repeatAsync(4, async (call) =>
      see(await net.trainOnBatch(sequences(call), noise([4, 2], call))),
    );
  };

const recurrent = { units: 4, recurrentInitializer: 'glorotUniform' };
const dropping = { ...recurrent, dropout: 0.3, recurrentDropout: 0.3, returnSequences: true };
const recurrentLayers = {
  lstm: () => layers.lstm(dropping),
  gru: () => layers.gru(dropping),
  simpleRNN: () => layers.simpleRNN(dropping),
  bidirectional: () => layers.bidirectional({ layer: layers.lstm(dropping) }),
};
for (const [name, make] of Object.entries(recurrentLayers)) {
  test(`${name} with dropout is replayed, and draws as it does plainly`, async (t) => {
    await checkPattern(
      '.RRR',
      predicting(t, () => network(make())),
    );
    await checkPattern(
      '.RRR',
      training(t, () => network(make())),
    );
  });
}

test('layers.rnn keeps the masks of its first call, and so does its replay', (t) =>
  checkPattern(
    '..RR',
    training(t, () =>
      network(layers.rnn({ cell: layers.gruCell(dropping), returnSequences: true })),
    ),
  ));

test('an RNN that gets its state as an input is replayed', (t) =>
  checkPattern('.RRR', ({ jit, see }) => {
    seedDraws(t);
    const inputs = [input({ shape: [3, 5] }), input({ shape: [4] })];
    const outputs = layers.gru(recurrent).apply(inputs[0], { initialState: inputs[1] });
    const net = jit(model({ inputs, outputs }));
    let state = tf.zeros([4, 4]);
    repeat(4, (call) => {
      state = net.predict([sequences(call), state]);
      see(state);
    });
  }));

test('every class that tfjs-layers registers is known to be built in, or draws a shape', () => {
  const unknown = [];
  const { classNameMap } = tf.serialization.SerializationMap.getMap();
  for (const [name, [{ prototype }]] of Object.entries(classNameMap)) {
    const isInitializer = 'fromConfigUsesCustomObjects' in prototype;
    const layer = layers.reLU({ inputShape: [1] });
    layer.part = Object.create(prototype);
    const net = jit(sequential({ layers: [layer] }));
    tf.tidy(() => void net.predict(tf.ones([1, 1])));
    if (!isInitializer && /not built in/.test(whyNotReplayed(net))) unknown.push(name);
    disposeRecordings(net);
  }
  assert.deepEqual(unknown, ['RandomWidth']);
});

/** Its state is in no field, and is the same for the first few calls. */
function drifting() {
  let calls = 0;
  return (x) => tf.mul(x, 1 + (calls++ > 2));
}

const Dense = layers.dense({ units: 1 }).constructor;
function layerClass(Base, className) {
  const drift = drifting();
  class Own extends Base {
    call(inputs) {
      return drift([inputs].flat()[0]);
    }
  }
  if (className) Own.className = className;
  return Own;
}

const customLayers = {
  'a class of its own': () => new (layerClass(layers.Layer, 'Own'))({}),
  "a class with a built-in's name": () => new (layerClass(layers.Layer, 'Rescaling'))({}),
  'a subclass of a built-in': () => new (layerClass(Dense))({ units: 5 }),
  'a replaced method': () =>
    Object.assign(layers.reLU(), { call: layerClass(Object).prototype.call }),
  'an activation of its own': () =>
    Object.assign(layers.activation({ activation: 'relu' }), { activation: { apply: drifting() } }),
};
for (const [name, make] of Object.entries(customLayers)) {
  test(`a layer with ${name} runs plainly`, (t) =>
    checkRefused(
      /not built in/,
      predicting(t, () => network(make())),
    ));
}

function withPenalty(layer) {
  const drift = drifting();
  layer.addLoss(() => drift(tf.sum(layer.trainableWeights[0].read())));
  return layer;
}

const dense = (settings) => layers.dense({ units: 3, ...settings });
const customTraining = {
  loss() {
    const drift = drifting();
    return network(dense(), { loss: (y, p) => drift(tf.losses.meanSquaredError(y, p)) });
  },
  metric() {
    const drift = drifting();
    return network(dense(), { metrics: [(_, p) => drift(p)] });
  },
  penalty: () => network(withPenalty(dense({ useBias: false, biasRegularizer: 'l1l2' }))),
  regulariser() {
    const drift = drifting();
    const kernelRegularizer = regularizers.l2();
    kernelRegularizer.apply = (weights) => drift(tf.sum(weights));
    return network(dense({ kernelRegularizer }));
  },
  optimiser() {
    class Own extends tf.SGDOptimizer {}
    return network(dense(), { optimizer: new Own(0.1) });
  },
};
for (const [name, make] of Object.entries(customTraining)) {
  test(`with a custom ${name}, training runs plainly, and prediction is replayed`, async (t) => {
    await checkRefused(/not built in/, training(t, make));
    await checkPattern('.RRR', predicting(t, make));
  });
}

test('the losses of tf.losses, regularisers and constraints are built in', (t) => {
  const layer = () => dense({ kernelRegularizer: 'l1l2', biasConstraint: 'maxNorm' });
  const compilation = { loss: tf.losses.huberLoss, metrics: ['accuracy', 'mse'] };
  return checkPattern(
    '.RRR',
    training(t, () => network(layer(), compilation)),
  );
});

test('a function vouches for a custom layer, and may hold an RNN', (t) =>
  checkPattern('..RR', ({ jit, see }) => {
    seedDraws(t);
    class Doubling extends layers.Layer {
      static className = 'Doubling';
      call(inputs) {
        return tf.mul([inputs].flat()[0], 2);
      }
    }
    const net = network(layers.lstm({ ...recurrent, returnSequences: true }));
    net.add(new Doubling({}));
    const fn = jit((x) => net.predict(x));
    repeat(4, (call) => see(fn(sequences(call))));
  }));

test('a model that carries much data of its own runs plainly, as that is quicker', (t) =>
  checkRefused(
    /more data/,
    predicting(t, () => network(Object.assign(dense(), { words: Array(50_000).fill('a') }))),
  ));

test('hundreds of models that take turns are all replayed', () => {
  const nets = repeat(400, () => jit(sequential({ layers: [layers.reLU({ inputShape: [2] })] })));
  repeat(2, () => tf.tidy(() => nets.forEach((net) => void net.predict(tf.ones([1, 2])))));
  assert.deepEqual(new Set(nets.map(whyNotReplayed)), new Set([null]));
  for (const net of nets) net.dispose();
});
