// Builds ONNX models in code. The operators are listed at https://onnx.ai/onnx/operators.
//
//   const graph = new OnnxGraph();
//   const x = graph.input([1, 4]);
//   const bytes = graph.serialize(graph.op('Softmax', [x], { axis: -1 }));
import { create, toBinary } from '@bufbuild/protobuf';
import {
  AttributeProto_AttributeType as AttributeType,
  TensorProto_DataType as DataType,
  ModelProtoSchema,
} from 'onnx-buf';

/** This operator set is the first with Gelu, and this version of the format goes with it. */
const defaultOpset = 20;
const irVersion = 9n;

/** Stands for bool where a class of typed array names a type. */
export class BoolArray extends Uint8Array {}

const dataTypes = new Map([
  [Float32Array, DataType.FLOAT],
  [Int32Array, DataType.INT32],
  [BigInt64Array, DataType.INT64],
  [Int8Array, DataType.INT8],
  [Uint8Array, DataType.UINT8],
  [BoolArray, DataType.BOOL],
]);

function dataType(Values) {
  if (!dataTypes.has(Values)) throw new Error(`no ONNX type is known for ${Values.name}`);
  return dataTypes.get(Values);
}

/** Marks an attribute as a float. A plain number is an integer. */
export const float = (value) => ({ float: value });

function attribute([name, value]) {
  if (value.proto) return { name, ...value.proto };
  if (typeof value[0] === 'string' && Array.isArray(value)) {
    return { name, type: AttributeType.STRINGS, strings: value.map((text) => Buffer.from(text)) };
  }
  if (Array.isArray(value)) return { name, type: AttributeType.INTS, ints: value.map(BigInt) };
  if (typeof value === 'number') return { name, type: AttributeType.INT, i: BigInt(value) };
  if (typeof value === 'string') return { name, type: AttributeType.STRING, s: Buffer.from(value) };
  return { name, type: AttributeType.FLOAT, f: value.float };
}

/** A tensor's name and type. Without a shape, the runtime infers one. */
function valueInfo(name, Values, shape) {
  const dim = shape?.map((size) => ({
    value:
      typeof size === 'string'
        ? { case: 'dimParam', value: size }
        : { case: 'dimValue', value: BigInt(size) },
  }));
  const value = { elemType: dataType(Values), shape: dim && { dim } };
  return { name, type: { value: { case: 'tensorType', value } } };
}

/** Each method that adds a tensor returns its name, which later operators take as an input. */
export class OnnxGraph {
  #graph = { name: 'model', input: [], initializer: [], node: [] };
  #count = 0;
  #prefix;

  /** A subgraph needs a prefix, which keeps its names apart from those around it. */
  constructor({ opset = defaultOpset, prefix = '' } = {}) {
    this.opset = opset;
    this.#prefix = prefix;
  }

  #newName(kind) {
    return `${this.#prefix}${kind}_${this.#count++}`;
  }

  /** `Values` is the class of typed array that the input is fed from. */
  input(shape, Values = Float32Array) {
    const name = this.#newName('input');
    this.#graph.input.push(valueInfo(name, Values, shape));
    return name;
  }

  /** The class of the typed array gives the type. Shapes and axes must be a BigInt64Array. */
  constant(values, shape = [values.length]) {
    const name = this.#newName('constant');
    this.#graph.initializer.push({
      name,
      dims: shape.map(BigInt),
      dataType: dataType(values.constructor),
      rawData: new Uint8Array(values.buffer, values.byteOffset, values.byteLength),
    });
    return name;
  }

  scalar(value) {
    return this.constant(Float32Array.of(value), []);
  }

  integers(values, shape) {
    return this.constant(BigInt64Array.from(values, BigInt), shape);
  }

  /** Adds an operator with one output. Its name may start with a domain. An optional input that is left out is `undefined`. */
  op(opType, inputs, attributes) {
    return this.opWithOutputs(1, opType, inputs, attributes)[0];
  }

  opWithOutputs(count, opType, inputs, attributes = {}) {
    const names = Array.from({ length: count }, () => this.#newName(opType));
    const [, domain = '', name] = opType.match(/^(?:(.*)\.)?(.*)$/);
    this.#graph.node.push({
      domain,
      opType: name,
      input: inputs.map((input) => input ?? ''),
      output: names,
      attribute: Object.entries(attributes).map(attribute),
    });
    return names;
  }

  /** An output is the name of a float32 tensor, or a name and a class of typed array. */
  #withOutputs(outputs) {
    const infoOf = ([name, Values = Float32Array]) => valueInfo(name, Values);
    return { ...this.#graph, output: outputs.map((output) => infoOf([output].flat())) };
  }

  /** Returns the value for an attribute that holds this graph. */
  asAttribute(...outputs) {
    return { proto: { type: AttributeType.GRAPH, g: this.#withOutputs(outputs) } };
  }

  /** Returns the fields of a ModelProto, for `encodeModel`. */
  model(...outputs) {
    const opsetImport = [{ version: BigInt(this.opset) }, { domain: 'com.microsoft', version: 1n }];
    return { irVersion, opsetImport, graph: this.#withOutputs(outputs) };
  }

  /** Returns the bytes of a .onnx file with these outputs. */
  serialize(...outputs) {
    return encodeModel(this.model(...outputs));
  }

  /** Returns a function that drops all that is added from now on, but for inputs. */
  checkpoint() {
    const [nodes, constants] = [this.#graph.node.length, this.#graph.initializer.length];
    return () => {
      this.#graph.node.length = nodes;
      this.#graph.initializer.length = constants;
    };
  }
}

export const encodeModel = (model) => toBinary(ModelProtoSchema, create(ModelProtoSchema, model));
