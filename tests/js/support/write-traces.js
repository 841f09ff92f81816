// Usage: node write-traces.js OUTPUT [TEST_FILE...]
// Saves what the shim sends to wasm while the given tests run. With none, it saves a call of every
// kernel and some programs that the planner fuses.
import { pathToFileURL } from 'node:url';
import { disposeRecordings, jit } from 'tfjs-backend-xnnpack';
import { loadOnnxModel } from 'tfjs-backend-xnnpack/onnx';
import { OnnxGraph } from '../../../common/onnx/graph.js';
import { tf } from './backend.js';
import { Op } from './core.js';
import { evaluate } from './differential.js';
import { productsOfEachKind } from './quantized-graphs.js';
import { Random } from './random.js';
import { acceptedDtypes, callSample, sampledKernels } from './samples.js';
import { nameTraces, traceInto } from './tracer.js';

/** Runs three frames on the same weights, so that plans and packings are made and then reused. */
function frames(inputShape, weightShapes, model) {
  const random = new Random(1);
  const draw = (shape) => tf.tensor(random.tensor(shape).values, shape);
  const weights = weightShapes.map(draw);
  for (let frame = 0; frame < 3; frame++) evaluate(() => model(draw(inputShape), ...weights));
  tf.dispose(weights);
}

const conv = (x, filter, pad = 'same') => tf.conv2d(x, filter, 1, pad);
const programs = {
  'inverted residual': [
    [1, 28, 28, 8],
    [[1, 1, 8, 48], [3, 3, 48, 1], [1, 1, 48, 8], [48]],
    (x, expand, depthwise, project, bias) => {
      const wide = tf.relu6(tf.batchNorm(conv(x, expand), bias, tf.abs(bias), bias));
      return tf.add(x, conv(tf.relu6(tf.depthwiseConv2d(wide, depthwise, 1, 'same')), project));
    },
  ],
  'padded convolutions into a concat': [
    [1, 12, 12, 16],
    [[3, 3, 16, 16], [16]],
    (x, filter, slope) => {
      const padded = tf.pad(x, [
        [0, 0],
        [1, 1],
        [1, 1],
        [0, 0],
      ]);
      return tf.concat([tf.prelu(conv(padded, filter, 'valid'), slope), tf.sigmoid(x)], 3);
    },
  ],
  'two thin inputs into a concat': [[43, 3], [[43, 1]], (x, alpha) => tf.concat([x, alpha], 1)],
  attention: [
    [7, 12],
    [[12, 12]],
    (x, weights) => {
      const keys = tf.matMul(x, weights);
      const mixed = tf.matMul(tf.softmax(tf.matMul(x, tf.transpose(keys))), x);
      return tf.mul(mixed, tf.add(tf.erf(tf.div(mixed, Math.SQRT2)), 1));
    },
  ],
  'one query on heads that lie together': [
    [3, 1, 16],
    [[250, 3, 16]],
    (query, cache) => {
      const heads = tf.transpose(cache, [1, 0, 2]);
      return tf.matMul(tf.softmax(tf.matMul(query, heads, false, true)), heads);
    },
  ],
  'a layer norm and masked attention': [
    [2, 7, 20],
    [[20], [7, 7]],
    (x, gain, mask) => {
      const { mean, variance } = tf.moments(x, -1, true);
      const y = tf.mul(tf.div(tf.sub(x, mean), tf.sqrt(variance)), gain);
      const scores = tf.where(tf.less(mask, 0), tf.matMul(y, y, false, true), -1e9);
      return tf.matMul(tf.softmax(scores), y);
    },
  ],
};

/** Only ONNX records a recurrence. With constant inputs it is computed as the model loads. */
function recurrentLayers() {
  const random = new Random(1);
  const graph = new OnnxGraph();
  const constant = (...shape) =>
    graph.constant(Float32Array.from(random.tensor(shape).values), shape);
  const layer = (op, gates, attributes) =>
    graph.op(
      op,
      [constant(4, 2, 3), constant(1, 5 * gates, 3), constant(1, 5 * gates, 5)],
      attributes,
    );
  return graph.serialize(
    layer('RNN', 1),
    layer('GRU', 3),
    layer('GRU', 3, { linear_before_reset: 1 }),
    layer('LSTM', 4, { direction: 'reverse' }),
  );
}

/** The same holds for products with quantised weights. */
function quantizedProducts() {
  const random = new Random(1);
  const graph = new OnnxGraph();
  const x = graph.constant(Float32Array.from(random.tensor([3, 70]).values), [3, 70]);
  return graph.serialize(...productsOfEachKind(graph, random, x, 70, 33));
}

/** Only a decoder's cache appends. The first time it moves, and then it grows in place. */
function appends() {
  const { runtime } = tf.backend();
  const rows = (count) => ({ shape: [count, 3], dtype: 'float32' });
  const ids = [runtime.create([1, 2, 3], 3, 'float32')];
  for (let count = 1; count < 4; count++) {
    const inputs = [ids.at(-1), ids[0]];
    ids.push(...runtime.submit(Op.append, [count, 1].map(rows), inputs, [rows(count + 1)], [0]));
    runtime.read(ids.at(-1), 0, 3, 'float32');
  }
  for (const id of ids) runtime.release(id);
}

async function traceSamples(path) {
  const calls = sampledKernels.flatMap((name) =>
    acceptedDtypes(name).map((dtype) => [name, dtype]),
  );
  traceInto(path);
  for (const [name, program] of Object.entries(programs)) {
    nameTraces(name);
    frames(...program);
  }
  nameTraces('a jitted function');
  const [inputShape, weightShapes, model] = programs.attention;
  const jitted = jit(model);
  frames(inputShape, weightShapes, jitted);
  disposeRecordings(jitted);
  nameTraces('recurrent layers');
  (await loadOnnxModel(recurrentLayers())).dispose();
  nameTraces('quantised products');
  (await loadOnnxModel(quantizedProducts())).dispose();
  nameTraces('appends');
  appends();
  for (const [name, dtype] of calls) {
    nameTraces(`${name} of ${dtype}`);
    evaluate(() => callSample(name, dtype).outputs);
  }
}

const [output, ...testFiles] = process.argv.slice(2);
if (testFiles.length === 0) await traceSamples(output);
else traceInto(output);
for (const file of testFiles) await import(pathToFileURL(file));
