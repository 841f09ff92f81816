// A product as onnxruntime's `quantize_dynamic` rewrites it with its default settings. When it loads
// these nodes, onnxruntime fuses them into DynamicQuantizeMatMul or MatMulIntegerToFloat.
import { TensorProto_DataType as DataType } from 'onnx-buf';

/** Signed and symmetric, with one scale for the whole matrix. */
function quantizeWeights(values) {
  const scale = values.reduce((most, value) => Math.max(most, Math.abs(value)), 0) / 127;
  return { scale, integers: new Int8Array(values.map((value) => Math.round(value / scale))) };
}

/** Returns a writer of `x` times a constant matrix. Products of one input share its quantization. */
export function dynamicInt8Products(graph) {
  const quantized = new Map();
  return (x, values, shape) => {
    if (!quantized.has(x)) quantized.set(x, graph.opWithOutputs(3, 'DynamicQuantizeLinear', [x]));
    const [inputs, inputScale, inputZero] = quantized.get(x);
    const { scale, integers } = quantizeWeights(values);
    const [weights, weightZero] = [
      graph.constant(integers, shape),
      graph.constant(Int8Array.of(0), []),
    ];
    const sums = graph.op('MatMulInteger', [inputs, weights, inputZero, weightZero]);
    const scales = graph.op('Mul', [inputScale, graph.scalar(scale)]);
    return graph.op('Mul', [graph.op('Cast', [sums], { to: DataType.FLOAT }), scales]);
  };
}
