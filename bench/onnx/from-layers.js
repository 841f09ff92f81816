// Converts a tfjs-layers model with one input to ONNX. Images have their channels first there. The
// graph is left unfused, as an exporter would leave it: onnxruntime optimises it when it loads.
import * as tf from '@tensorflow/tfjs-core';
import { float, OnnxGraph } from '../../common/onnx/graph.js';

export const toChannelsFirst = [0, 3, 1, 2];
const toChannelsLast = [0, 2, 3, 1];

export const channelsFirst = (shape) =>
  shape.length === 4 ? toChannelsFirst.map((axis) => shape[axis]) : shape;

const constant = (graph, tensor) => tensor && graph.constant(tensor.dataSync(), tensor.shape);

function lookUp(table, name, kind) {
  if (!Object.hasOwn(table, name)) throw new Error(`the ${kind} ${name} has no conversion to ONNX`);
  return table[name];
}

const activations = {
  linear: (_, x) => x,
  relu: (graph, x) => graph.op('Relu', [x]),
  softmax: (graph, x) => graph.op('Softmax', [x], { axis: 1 }),
};

/** onnxruntime folds an earlier Pad into a layer only if that layer's `pads` are explicit. */
const paddings = { same: { auto_pad: 'SAME_UPPER' }, valid: { pads: [0, 0, 0, 0] } };

/** `filter` is already in ONNX's order: outputs, inputs of one group, rows, columns. */
function convolve(graph, x, filter, bias, { padding, strides, dilationRate }, group = 1) {
  return graph.op('Conv', [x, constant(graph, filter), constant(graph, bias)], {
    kernel_shape: filter.shape.slice(2),
    ...lookUp(paddings, padding, 'padding'),
    strides,
    dilations: dilationRate,
    group,
  });
}

/** By class name. Each takes the graph, the layer's inputs, and its config, weights and input shape. */
const converters = {
  Add: (graph, inputs) => inputs.reduce((sum, x) => graph.op('Add', [sum, x])),

  AveragePooling2D: (graph, inputs, { poolSize, strides, padding }) =>
    graph.op('AveragePool', inputs, {
      kernel_shape: poolSize,
      strides,
      ...lookUp(paddings, padding, 'padding'),
    }),

  BatchNormalization: (graph, [x], { weights, epsilon }) =>
    graph.op('BatchNormalization', [x, ...weights.map((weight) => constant(graph, weight))], {
      epsilon: float(epsilon),
    }),

  Conv2D: (graph, [x], { weights: [filter, bias], ...config }) =>
    convolve(graph, x, tf.transpose(filter, [3, 2, 0, 1]), bias, config),

  Dense: (graph, [x], { weights }) =>
    graph.op('Gemm', [x, ...weights.map((weight) => constant(graph, weight))]),

  DepthwiseConv2D(graph, [x], { weights: [filter, bias], ...config }) {
    const [rows, columns, channels] = filter.shape;
    const byOutput = tf.reshape(tf.transpose(filter, [2, 3, 0, 1]), [-1, 1, rows, columns]);
    return convolve(graph, x, byOutput, bias, config, channels);
  },

  Dropout: (_, [x]) => x,

  Flatten(graph, [x], { inputShape }) {
    const isImage = inputShape.length === 4;
    return graph.op('Flatten', [
      isImage ? graph.op('Transpose', [x], { perm: toChannelsLast }) : x,
    ]);
  },

  ReLU: (graph, [x], { maxValue }) =>
    maxValue == null
      ? graph.op('Relu', [x])
      : graph.op('Clip', [x, graph.scalar(0), graph.scalar(maxValue)]),

  ZeroPadding2D(graph, [x], { padding: [[top, bottom], [left, right]] }) {
    const pads = BigInt64Array.from([0, 0, top, left, 0, 0, bottom, right], BigInt);
    return graph.op('Pad', [x, graph.constant(pads)]);
  },
};

/** Returns the bytes of a .onnx file, whose input has the shape `channelsFirst(inputShape)`. */
export function layersToOnnx(model, inputShape) {
  const graph = new OnnxGraph();
  const names = new Map([[model.input, graph.input(channelsFirst(inputShape))]]);
  for (const layer of model.layers.filter(({ output }) => !names.has(output))) {
    const inputs = [layer.input].flat();
    const config = {
      ...layer.getConfig(),
      weights: layer.getWeights(),
      inputShape: inputs[0].shape,
    };
    const convert = lookUp(converters, layer.getClassName(), 'layer');
    const activate = lookUp(activations, config.activation ?? 'linear', 'activation');
    const y = convert(
      graph,
      inputs.map((input) => names.get(input)),
      config,
    );
    names.set(layer.output, activate(graph, y));
  }
  return graph.serialize(...model.outputs.map((output) => names.get(output)));
}
