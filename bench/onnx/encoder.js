// A seeded encoder as an exporter writes it for ONNX, where layer norm and GELU are operators.
import { encoderShape, normEpsilon, writeEncoder } from '../../common/models/encoders.js';
import { dynamicInt8Products } from '../../common/onnx/eight-bits.js';
import { fourBitProducts } from '../../common/onnx/four-bits.js';
import { float, OnnxGraph } from '../../common/onnx/graph.js';

const floatProducts = (graph) => (x, values, shape) =>
  graph.op('MatMul', [x, graph.constant(values, shape)]);

function exported(graph, { width, heads }, multiply) {
  const reshape = (x, shape) =>
    graph.op('Reshape', [x, graph.constant(BigInt64Array.from(shape, BigInt))]);
  const depth = width / heads;
  const byHead = (x, perm) => graph.op('Transpose', [reshape(x, [1, -1, heads, depth])], { perm });
  const headsFirst = [0, 2, 1, 3];

  return {
    add: (a, b) => graph.op('Add', [a, b]),

    dense: (x, kernel, shape, bias) =>
      graph.op('Add', [multiply(x, kernel, shape), graph.constant(bias)]),

    layerNorm: (x, scale, offset) =>
      graph.op('LayerNormalization', [x, graph.constant(scale), graph.constant(offset)], {
        axis: -1,
        epsilon: float(normEpsilon),
      }),

    attention(query, key, value) {
      const scores = graph.op('MatMul', [byHead(query, headsFirst), byHead(key, [0, 2, 3, 1])]);
      const scaled = graph.op('Div', [scores, graph.scalar(Math.sqrt(depth))]);
      const shares = graph.op('Softmax', [scaled], { axis: -1 });
      const mixed = graph.op('MatMul', [shares, byHead(value, headsFirst)]);
      return reshape(graph.op('Transpose', [mixed], { perm: headsFirst }), [1, -1, width]);
    },

    gelu: (x) => graph.op('Gelu', [x]),
  };
}

/** Returns the bytes of a .onnx file. `precision` is 'float32', 'int8' or 'int4'. */
export function encoderToOnnx(sizes, precision) {
  const graph = new OnnxGraph();
  const multiply = { float32: floatProducts, int8: dynamicInt8Products, int4: fourBitProducts }[
    precision
  ](graph);
  const input = graph.input(encoderShape(sizes));
  return graph.serialize(writeEncoder(sizes, exported(graph, sizes, multiply), input));
}
