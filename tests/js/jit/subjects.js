// Drawn models and functions for changes.test.js. Each has `calls`, which take a Random and whether to
// bring a bad input, a `root` whose fields are walked, and further `changes` through its public API.
import assert from 'node:assert/strict';
import { constraints, layers, regularizers, sequential } from '@tensorflow/tfjs-layers';
import { tf } from '../support/backend.js';
import { float, graphOf, int } from '../support/graphs.js';

const [words, steps, width] = [7, 3, 4];

const noise = (random, shape) => tf.tensor(random.tensor(shape).values, shape);
const tokens = (random, shape, isFaulty) => {
  const { values } = random.tensor(shape, 'int32', { low: 0, high: words - 1 });
  if (isFaulty) values[0] = 99;
  return tf.tensor(values, shape);
};

// The wide epsilons keep rounding from growing, where a gradient is next to nothing.
const drawOptimizer = (random) =>
  random.pick([
    () => tf.train.sgd(0.1),
    () => tf.train.momentum(0.1, 0.9),
    () => tf.train.adagrad(0.1),
    () => tf.train.adadelta(0.9, 0.9, 0.01),
    () => tf.train.rmsprop(0.05, 0.9, 0.5, 0.01),
    () => tf.train.adam(0.05, 0.9, 0.99, 0.01),
    () => tf.train.adamax(0.05, 0.9, 0.99, 0.01, 0.1),
  ])();

/** Its state is in no field. */
function customLayer(state) {
  class Scaling extends layers.Layer {
    static className = 'Scaling';
    call(inputs) {
      return tf.mul([inputs].flat()[0], state.gain);
    }
  }
  return new Scaling({});
}

function drawLayer(random, state) {
  const weighted = {
    activation: 'tanh',
    kernelRegularizer: regularizers.l1l2({ l1: 0.05, l2: 0.2 }),
    kernelConstraint: constraints.maxNorm({ maxValue: 0.5 }),
  };
  const dense = () => layers.dense({ units: width, ...weighted });
  const recurrent = {
    units: width,
    returnSequences: true,
    dropout: 0.2,
    recurrentInitializer: 'glorotUniform',
  };
  return random.pick([
    dense,
    dense,
    () => layers.conv1d({ filters: width, kernelSize: 2, padding: 'same', ...weighted }),
    () => layers.batchNormalization({ momentum: 0.5, gammaRegularizer: regularizers.l2() }),
    () => layers.layerNormalization(),
    () => layers.leakyReLU({ alpha: 0.2 }),
    () => layers.dropout({ rate: 0.3 }),
    () => layers.simpleRNN(recurrent),
    () => layers.bidirectional({ layer: layers.simpleRNN(recurrent), mergeMode: 'sum' }),
    () => layers.timeDistributed({ layer: dense() }),
    () => sequential({ layers: [layers.inputLayer({ inputShape: [steps, width] }), dense()] }),
    () => customLayer(state),
  ])();
}

export function layersSubject(random, transform) {
  const state = { gain: 1.5, rows: 2 };
  const net = sequential({
    layers: [
      layers.embedding({
        inputDim: words,
        outputDim: width,
        inputLength: steps,
        embeddingsInitializer: 'randomNormal',
      }),
      ...random.list(2, () => drawLayer(random, state)),
      layers.flatten(),
      layers.dense({ units: 2, kernelRegularizer: regularizers.l2({ l2: 0.3 }) }),
    ],
  });
  const compile = (draws) => {
    const custom = (y, p) => tf.mul(tf.losses.meanSquaredError(y, p), state.gain);
    const loss = draws.pick(['meanSquaredError', 'logcosh', tf.losses.huberLoss, custom]);
    net.compile({ optimizer: drawOptimizer(draws), loss, metrics: ['mae'] });
  };
  compile(random);
  transform(net);
  const x = (draws, isFaulty) => tokens(draws, [state.rows, steps], isFaulty);
  const batch = (draws, isFaulty) => [x(draws, isFaulty), noise(draws, [state.rows, 2])];
  const train = (...args) => net.trainOnBatch(...batch(...args));
  return {
    target: net,
    root: net.model,
    variables: net.weights.map((weight) => weight.read()),
    calls: {
      predict: (...args) => net.predict(x(...args)),
      evaluate: (...args) => net.evaluate(...batch(...args)),
      train,
      'train twice at once': (draws, isFaulty) =>
        Promise.all([train(draws), train(draws, isFaulty)]),
    },
    changes: {
      compile,
      'the batch size': () => void state.rows++,
      'hidden state': () => void state.gain++,
      freezing(draws) {
        draws.pick(net.layers).trainable = false;
      },
      addLoss() {
        const last = net.layers.at(-1);
        last.addLoss(() => tf.mul(tf.sum(tf.square(last.weights[0].read())), state.gain));
      },
    },
  };
}

export function functionSubject(random, transform) {
  const root = {
    table: tf.variable(noise(random, [words, width])),
    bias: tf.variable(noise(random, [width]), random.chance()),
    scale: noise(random, [width]),
    optimizer: drawOptimizer(random),
  };
  const variables = [root.table, root.bias];
  const buffer = new Float32Array(width);
  const state = { rows: 2, passesCaptured: false };
  const step = transform((ids, y, { returnsLoss }) => {
    const loss = () => {
      const rows = tf.add(tf.gather(root.table, tf.cast(ids, 'int32')), tf.tensor(buffer));
      return tf.mean(tf.squaredDifference(tf.add(tf.mul(rows, root.scale), root.bias), y));
    };
    const slope = tf.grad((v) => tf.sum(tf.mul(v, root.scale)))(y);
    return [slope, root.optimizer.minimize(loss, returnsLoss, variables) ?? 0];
  });
  const call = (returnsLoss) => (draws, isFaulty) => {
    const y = state.passesCaptured ? root.scale : noise(draws, [width]);
    return [
      ...step(tokens(draws, [state.rows], isFaulty), y, { returnsLoss }),
      root.optimizer.iterations,
    ];
  };
  return {
    target: step,
    root,
    variables,
    calls: { 'a step': call(false), 'a step with its loss': call(true) },
    changes: {
      'the batch size': () => void state.rows++,
      'a refilled array': (draws) => void buffer.fill(draws.float()),
      'a captured argument'() {
        state.passesCaptured = true;
        return () => {
          state.passesCaptured = false;
        };
      },
    },
  };
}

export function graphSubject(random, transform) {
  const common = { rows: ['GatherV2', 'table', 'x', 'zero'], scaled: ['Mul', 'rows', 'gain'] };
  const branch = {
    sum: ['Sum', 'scaled', 'zero'],
    isPositive: ['Greater', 'sum', 'limit'],
    branch: ['Switch', 'scaled', 'isPositive'],
    no: ['Sin', 'branch'],
    yes: ['Cos', 'branch:1'],
    y: ['Merge', 'no', 'yes'],
  };
  // It throws when nothing is found.
  const search = {
    isFound: ['Greater', 'scaled', 'limit'],
    places: ['Where', 'isFound'],
    found: ['GatherV2', 'x', 'places', 'zero'],
    y: ['GatherV2', 'found', 'zero', 'zero'],
  };
  const table = ['float32', [words], ...random.tensor([words]).values];
  const nodes = { ...common, ...random.pick([branch, search]) };
  const graph = transform(graphOf(nodes, { table, gain: float(2), limit: float(0), zero: int(0) }));
  const state = { rows: 3 };
  function x(draws, isFaulty) {
    // This renews the executor's list of weights. It would dispose any that are not on it.
    graph.executor.weightMap = graph.weights;
    return tf.cast(tokens(draws, [state.rows], isFaulty), 'int32');
  }
  async function overlapping(draws, isFaulty) {
    const inputs = [x(draws), x(draws, isFaulty), x(draws)];
    const settled = await Promise.allSettled(inputs.map((input) => graph.executeAsync(input, 'y')));
    assert.ok(!inputs.some(({ isDisposed }) => isDisposed));
    return settled.map(({ value }) => value ?? -1);
  }
  return {
    target: graph,
    root: graph.weights,
    variables: [],
    calls: {
      execute: (...args) => graph.execute(x(...args), 'scaled'),
      executeAsync: (...args) => graph.executeAsync(x(...args), 'y'),
      'three calls at once': overlapping,
    },
    changes: {
      'the size of the input': () => void state.rows++,
      'a weight that is a variable'() {
        graph.weights.gain = [tf.tidy(() => tf.variable(tf.scalar(3)))];
      },
    },
  };
}
