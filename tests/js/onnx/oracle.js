import { BoolArray, OnnxGraph } from '../../../common/onnx/graph.js';
import { onnxRuntimeWeb, ours, runModel } from '../../../common/onnx/runtimes.js';
import { assertOutputsAgree } from '../../../common/onnx/tensors.js';
import { sizeOf } from '../support/random.js';

const web = onnxRuntimeWeb();

/** Its optimiser is off, so that each node is computed as the file has it. */
export const onOracle = (model, inputSets) =>
  runModel(web, model, inputSets, { graphOptimizationLevel: 'disabled' });

/** Runs one session of each runtime on all the sets of inputs, and compares their outputs. */
export async function assertAgrees(model, inputSets, tolerance = 1e-4) {
  const [actual, expected] = [
    await runModel(ours, model, inputSets),
    await onOracle(model, inputSets),
  ];
  for (const [index, outputs] of expected.entries())
    assertOutputsAgree(actual[index], outputs, tolerance);
}

export const floats = (random, dims, low = -1, high = 1) => ({
  type: 'float32',
  dims,
  data: Float32Array.from({ length: sizeOf(dims) }, () => random.float(low, high)),
});

export const int64s = (values, dims = [values.length]) => ({
  type: 'int64',
  dims,
  data: BigInt64Array.from(values, BigInt),
});

export const flag = (value) => ({ type: 'bool', dims: [], data: BoolArray.of(Number(value)) });

/** Seeded weights of a graph. */
export const weights = (graph, random, shape, low, high) =>
  graph.constant(floats(random, shape, low, high).data, shape);

export const arrays = {
  float32: Float32Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: BoolArray,
  int8: Int8Array,
  uint8: Uint8Array,
};

/** A model of one node, with each of the tensors as an input. An undefined output type leaves that output out. */
export function oneNode(op, tensors, attributes, { outputs = ['float32'], opset } = {}) {
  const graph = new OnnxGraph({ opset });
  const names = tensors.map((tensor) => tensor && graph.input(tensor.dims, arrays[tensor.type]));
  const results = graph.opWithOutputs(outputs.length, op, names, attributes);
  const model = graph.serialize(
    ...results.flatMap((name, at) => (outputs[at] ? [[name, arrays[outputs[at]]]] : [])),
  );
  return [
    model,
    [Object.fromEntries(names.flatMap((name, at) => (name ? [[name, tensors[at]]] : [])))],
  ];
}
