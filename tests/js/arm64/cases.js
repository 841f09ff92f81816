// Seeded work whose results must not depend on the processor. A case is a name and a function that
// returns tensors. Relaxed SIMD may treat NaN, signed zeros and numbers out of range differently on
// each processor, so many inputs hold those.
import { loadOnnxModel } from 'tfjs-backend-xnnpack/onnx';
import { OnnxGraph } from '../../../common/onnx/graph.js';
import { runKernel, tf } from '../support/backend.js';
import { toTensor } from '../support/differential.js';
import { marked } from '../support/int8.js';
import { productsOfEachKind } from '../support/quantized-graphs.js';
import { Random } from '../support/random.js';
import { acceptedDtypes, callSample, sampledKernels } from '../support/samples.js';

const random = new Random(1);
const plain = (...shape) => toTensor(random.tensor(shape));
const withSpecials = (...shape) => toTensor(random.tensor(shape, 'float32', { special: 0.02 }));

/** Both signs and magnitudes from subnormal to 1e38, past the range of int32. */
function anyMagnitudes(length) {
  const { values } = random.tensor([length], 'float32', { special: 0.1 });
  const exponent = () => (random.chance() ? random.int(-1, 2) : random.int(-42, 38));
  return tf.tensor(values.map((value) => value * 10 ** exponent()));
}

const words = (text) => text.split(/\s+/);

const samples = sampledKernels.flatMap((name) =>
  acceptedDtypes(name).map((dtype) => [
    `the sample of ${name} in ${dtype}`,
    () => callSample(name, dtype).outputs,
  ]),
);

const unary =
  words(`Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Expm1 Floor IsFinite
  IsInf IsNan Log Log1p Neg Reciprocal Relu Relu6 Round Rsqrt Selu Sigmoid Sign Sin Sinh Softplus
  Sqrt Square Tan Tanh`).map((name) => [name, () => runKernel(name, { x: anyMagnitudes(1003) })]);

const binary =
  words(`Add Sub Multiply RealDiv FloorDiv Mod Pow Atan2 Maximum Minimum SquaredDifference
  Equal NotEqual Less LessEqual Greater GreaterEqual`).map((name) => [
    name,
    () => runKernel(name, { a: anyMagnitudes(1003), b: anyMagnitudes(1003) }),
  ]);

const reductions = words('sum mean prod max min argMax argMin logSumExp cumsum').flatMap((name) =>
  [0, 1, 2].map((axis) => [
    `${name} along axis ${axis}`,
    () => tf[name](withSpecials(9, 37, 21), axis),
  ]),
);

const activations = ['linear', 'relu', 'relu6', 'elu', 'sigmoid', 'leakyrelu'];

function convolution(operation, { window, strides, size, channels, outputs }) {
  const isDepthwise = operation === 'depthwiseConv2d';
  const run = () =>
    tf.fused[operation]({
      x: (random.chance(0.25) ? withSpecials : plain)(1, size, size, channels),
      filter: plain(window, window, channels, isDepthwise ? 1 : outputs),
      bias: plain(outputs),
      strides,
      pad: 'same',
      activation: random.pick(activations),
      leakyreluAlpha: 0.1,
    });
  return [
    `${operation} ${window}x${window}/${strides} of ${size}x${size}x${channels}→${outputs}`,
    run,
  ];
}

const convolutions = [1, 3, 5].flatMap((window) =>
  [1, 2].flatMap((strides) =>
    [
      { size: 33, channels: 3, outputs: 16 },
      { size: 20, channels: 19, outputs: 3 },
      { size: 14, channels: 64, outputs: 44 },
    ].flatMap((sizes) => [
      convolution('conv2d', { window, strides, ...sizes }),
      convolution('depthwiseConv2d', { window, strides, ...sizes, outputs: sizes.channels }),
    ]),
  ),
);

const products = [1, 3, 29, 96].flatMap((rows) =>
  [1, 7, 50, 128].flatMap((columns) =>
    [false, true].map((transposed) => [
      `matMul of ${rows}x131 and 131x${columns}${transposed ? ', stored transposed' : ''}`,
      () => {
        const b = transposed ? plain(columns, 131) : plain(131, columns);
        return tf.matMul(plain(rows, 131), b, false, transposed);
      },
    ]),
  ),
);

const int8Products = [1, 2, 7, 29].flatMap((rows) =>
  Object.entries({
    'seeded values': () => [plain(rows, 131), plain(131, 50)],
    'the largest sums': () => [tf.ones([rows, 131]), tf.fill([131, 50], -1)],
    'a NaN': () => [tf.sqrt(tf.add(plain(rows, 131), 0.99)), plain(131, 50)],
  }).map(([name, operands]) => [
    `matMul of ${rows} rows in int8, with ${name}`,
    () => {
      const [x, weights] = operands();
      return tf.relu6(tf.add(tf.matMul(x, marked(weights)), plain(50)));
    },
  ]),
);

const graph = new OnnxGraph();
const quantized = await loadOnnxModel(
  graph.serialize(...productsOfEachKind(graph, new Random(2), graph.input(['rows', 131]), 131, 50)),
);

/** Some x86 processors round inputs to 7 bits, so each row holds whole numbers that span 127. */
const quantizedProducts = [1, 2, 7, 29].map((rows) => [
  `${rows} rows by weights in 8 and 4 bits`,
  () => {
    const valueAt = (_, at) => [-40, 87][at % 131] ?? random.int(-40, 87);
    return quantized.predict(tf.tensor(Array.from({ length: rows * 131 }, valueAt), [rows, 131]));
  },
]);

const image = () => withSpecials(2, 17, 19, 11);
const gradients = (operate, ...inputs) => tf.grads(operate)(inputs);

const others = Object.entries({
  'cast to int32': () => tf.cast(anyMagnitudes(1003), 'int32'),
  'cast to bool': () => tf.cast(anyMagnitudes(1003), 'bool'),
  clipByValue: () => tf.clipByValue(anyMagnitudes(1003), -0, 6),
  prelu: () => tf.prelu(image(), plain(11)),
  where: () => tf.where(tf.greater(image(), 0), image(), image()),
  maxPool: () => tf.maxPool(image(), 3, 2, 'same'),
  avgPool: () => tf.avgPool(image(), 3, 2, 'same'),
  softmax: () => tf.softmax(withSpecials(40, 37)),
  batchNorm: () => tf.batchNorm(image(), plain(11), tf.abs(plain(11)), plain(11), plain(11)),
  resizeBilinear: () => tf.image.resizeBilinear(image(), [31, 9]),
  resizeNearestNeighbor: () => tf.image.resizeNearestNeighbor(image(), [31, 9]),
  rotateWithOffset: () => tf.image.rotateWithOffset(image(), 0.4),
  transpose: () => tf.transpose(image(), [0, 3, 1, 2]),
  mirrorPad: () =>
    tf.mirrorPad(
      plain(17, 19),
      [
        [2, 3],
        [4, 1],
      ],
      'reflect',
    ),
  topk: () => Object.values(tf.topk(withSpecials(5, 300), 20)),
  'fft of a power of two': () => tf.spectral.rfft(plain(3, 256)),
  'fft of an odd length': () => tf.spectral.rfft(plain(3, 101)),
  'the gradients of conv2d': () =>
    gradients(
      (x, filter) => tf.square(tf.conv2d(x, filter, 1, 'same')),
      plain(2, 12, 12, 20),
      plain(3, 3, 20, 24),
    ),
  'the gradients of depthwiseConv2d': () =>
    gradients(
      (x, filter) => tf.square(tf.depthwiseConv2d(x, filter, 2, 'same')),
      plain(2, 12, 12, 20),
      plain(3, 3, 20, 1),
    ),
  'the gradient of maxPool': () => gradients((x) => tf.maxPool(x, 2, 2, 'same'), image()),
});

/** They draw from one stream, so they run in this order. */
export const cases = [
  ...samples,
  ...unary,
  ...binary,
  ...reductions,
  ...convolutions,
  ...products,
  ...others,
  ...int8Products,
  ...quantizedProducts,
];
