// The nodes that onnxruntime's quantisers write, with seeded weights.
import { sizeOf } from './random.js';

export const drawBytes = (random, Values, shape) =>
  Values.from({ length: sizeOf(shape) }, () => random.int(0, 255));

export const bytesOf = (graph, random, Values, shape) =>
  graph.constant(drawBytes(random, Values, shape), shape);

export const scalesOf = (graph, random, shape) =>
  graph.constant(
    Float32Array.from({ length: sizeOf(shape) }, () => random.float(0.005, 0.01)),
    shape,
  );

/** `parts` are the weights, their scale and their zero point. */
export function dynamicGroup(graph, op, x, [weights, scale, zero], attributes) {
  const [bytes, inputScale, inputZero] = graph.opWithOutputs(3, 'DynamicQuantizeLinear', [x]);
  const sums = graph.op(op, [bytes, weights, inputZero, zero], attributes);
  return graph.op('Mul', [
    graph.op('Cast', [sums], { to: 1 }),
    graph.op('Mul', [inputScale, scale]),
  ]);
}

/** Weights in 8 bits, with a scale and a zero point for each column. */
export const bytesProduct = (graph, random, x, depth, columns, Values) =>
  dynamicGroup(graph, 'MatMulInteger', x, [
    bytesOf(graph, random, Values, [depth, columns]),
    scalesOf(graph, random, [columns]),
    Values === Int8Array ? undefined : bytesOf(graph, random, Values, [columns]),
  ]);

/** `zeros` may be 'packed' or 'float'. */
export function nBitsProduct(graph, random, x, K, N, { bits = 4, block = 32, zeros, bias } = {}) {
  const blocks = Math.ceil(K / block);
  const zeroPoints = {
    packed: () => bytesOf(graph, random, Uint8Array, [N, Math.ceil((blocks * bits) / 8)]),
    float: () =>
      graph.constant(
        Float32Array.from({ length: N * blocks }, () => random.float(5, 10)),
        [N, blocks],
      ),
  };
  const inputs = [
    x,
    bytesOf(graph, random, Uint8Array, [N, blocks, (block * bits) / 8]),
    scalesOf(graph, random, [N, blocks]),
    zeroPoints[zeros]?.(),
    undefined,
    bias ? scalesOf(graph, random, [N]) : undefined,
  ];
  return graph.op('com.microsoft.MatMulNBits', inputs, { K, N, bits, block_size: block });
}

/** One product of each kind whose weights stay quantised. */
export const productsOfEachKind = (graph, random, x, depth, columns) => [
  bytesProduct(graph, random, x, depth, columns, Int8Array),
  bytesProduct(graph, random, x, depth, columns, Uint8Array),
  nBitsProduct(graph, random, x, depth, columns),
  nBitsProduct(graph, random, x, depth, columns, { block: 64, zeros: 'packed', bias: true }),
];
