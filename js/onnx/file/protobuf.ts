// The messages of onnx.proto, with only the fields that the importer reads. Names are as there.
import { BinaryReader, WireType } from '@bufbuild/protobuf/wire';
import { limits } from '../limits.js';

export interface ModelProto {
  graph?: GraphProto;
  opsetImport?: OperatorSetIdProto[];
  functions?: FunctionProto[];
}

export interface OperatorSetIdProto {
  domain?: string;
  version?: number;
}

export interface GraphProto {
  node?: NodeProto[];
  initializer?: TensorProto[];
  sparseInitializer?: Uint8Array;
  input?: ValueInfoProto[];
  output?: ValueInfoProto[];
}

export interface FunctionProto {
  name?: string;
  domain?: string;
  overload?: string;
  input?: string[];
  output?: string[];
  attributeProto?: AttributeProto[];
  node?: NodeProto[];
  opsetImport?: OperatorSetIdProto[];
}

export interface NodeProto {
  input?: string[];
  output?: string[];
  name?: string;
  opType?: string;
  domain?: string;
  overload?: string;
  attribute?: AttributeProto[];
}

export interface AttributeProto {
  name?: string;
  refAttrName?: string;
  type?: number;
  f?: number;
  i?: number;
  s?: string;
  t?: TensorProto;
  g?: GraphProto;
  floats?: number[];
  ints?: number[];
  strings?: string[];
}

/** The lists of values are left as views of the file, which together are their packed form. */
export interface TensorProto {
  name?: string;
  dims?: number[];
  dataType?: number;
  rawData?: Uint8Array;
  floatData?: Uint8Array[];
  int32Data?: Uint8Array[];
  int64Data?: Uint8Array[];
  doubleData?: Uint8Array[];
  externalData?: { key?: string; value?: string }[];
  dataLocation?: number;
}

export interface ValueInfoProto {
  name?: string;
  type?: {
    tensorType?: { elemType?: number; shape?: { dim?: { value?: number; param?: string }[] } };
  };
}

/** An integer beyond 2^53 is rounded, which is far beyond any that the importer keeps. */
function readInteger(reader: BinaryReader): number {
  return Number(reader.int64());
}

interface Scalar {
  readonly wireType: WireType;
  read(reader: BinaryReader): unknown;
}

const integer: Scalar = { wireType: WireType.Varint, read: readInteger };
const float: Scalar = { wireType: WireType.Bit32, read: (reader) => reader.float() };
const text: Scalar = { wireType: WireType.LengthDelimited, read: (reader) => reader.string() };
const bytes: Scalar = { wireType: WireType.LengthDelimited, read: (reader) => reader.bytes() };

/** A field's name, what it holds, and whether it repeats. Messages are named, as they recur. */
type Field = readonly [name: string, kind: Scalar | string, repeats?: boolean];

const packed = 'packed';
const many = true;

const messages: Record<string, Record<number, Field>> = {
  model: {
    7: ['graph', 'graph'],
    8: ['opsetImport', 'opset', many],
    25: ['functions', 'function', many],
  },
  opset: { 1: ['domain', text], 2: ['version', integer] },
  graph: {
    1: ['node', 'node', many],
    5: ['initializer', 'tensor', many],
    11: ['input', 'valueInfo', many],
    12: ['output', 'valueInfo', many],
    15: ['sparseInitializer', bytes],
  },
  function: {
    1: ['name', text],
    4: ['input', text, many],
    5: ['output', text, many],
    7: ['node', 'node', many],
    9: ['opsetImport', 'opset', many],
    10: ['domain', text],
    11: ['attributeProto', 'attribute', many],
    13: ['overload', text],
  },
  node: {
    1: ['input', text, many],
    2: ['output', text, many],
    3: ['name', text],
    4: ['opType', text],
    5: ['attribute', 'attribute', many],
    7: ['domain', text],
    8: ['overload', text],
  },
  attribute: {
    1: ['name', text],
    2: ['f', float],
    3: ['i', integer],
    4: ['s', text],
    5: ['t', 'tensor'],
    6: ['g', 'graph'],
    7: ['floats', float, many],
    8: ['ints', integer, many],
    9: ['strings', text, many],
    20: ['type', integer],
    21: ['refAttrName', text],
  },
  tensor: {
    1: ['dims', integer, many],
    2: ['dataType', integer],
    4: ['floatData', packed, many],
    5: ['int32Data', packed, many],
    7: ['int64Data', packed, many],
    8: ['name', text],
    9: ['rawData', bytes],
    10: ['doubleData', packed, many],
    13: ['externalData', 'entry', many],
    14: ['dataLocation', integer],
  },
  entry: { 1: ['key', text], 2: ['value', text] },
  valueInfo: { 1: ['name', text], 2: ['type', 'type'] },
  type: { 1: ['tensorType', 'tensorType'] },
  tensorType: { 1: ['elemType', integer], 2: ['shape', 'shape'] },
  shape: { 1: ['dim', 'dimension', many] },
  dimension: { 1: ['value', integer], 2: ['param', text] },
};

type Message = Record<string, unknown>;

/** Returns the model, and each tensor that is anywhere in it. */
export function decodeModel(file: Uint8Array): { model: ModelProto; tensors: TensorProto[] } {
  const reader = new BinaryReader(file);
  const tensors: TensorProto[] = [];
  let fieldCount = 0;

  function store(message: Message, [name, , repeats]: Field, value: unknown): void {
    if (++fieldCount > limits.fields) throw new Error(`it has over ${limits.fields} fields`);
    if (!repeats) message[name] = value;
    else if (message[name] === undefined) message[name] = [value];
    else (message[name] as unknown[]).push(value);
  }

  function endOfField(): number {
    const end = reader.uint32() + reader.pos;
    if (end <= file.length) return end;
    throw new Error(`it is cut off: it has ${file.length} bytes, and a part of it ends at ${end}`);
  }

  function decodeField(message: Message, field: Field, wireType: WireType, depth: number): void {
    const [name, kind, repeats] = field;
    const isDelimited = wireType === WireType.LengthDelimited;
    if (kind === packed) {
      store(message, field, isDelimited ? reader.bytes() : reader.skip(wireType));
    } else if (typeof kind === 'string' && isDelimited) {
      store(message, field, decodeMessage(kind, endOfField(), depth + 1));
    } else if (typeof kind !== 'string' && wireType === kind.wireType) {
      store(message, field, kind.read(reader));
    } else if (typeof kind !== 'string' && isDelimited && repeats) {
      for (const end = endOfField(); reader.pos < end; ) store(message, field, kind.read(reader));
    } else {
      throw new Error(`its field '${name}' is damaged`);
    }
  }

  function decodeMessage(kind: string, end: number, depth: number): Message {
    if (depth > limits.messageDepth) {
      throw new Error(`its messages are nested over ${limits.messageDepth} deep`);
    }
    const fields = messages[kind];
    const message: Message = {};
    while (reader.pos < end) {
      const [number, wireType] = reader.tag();
      if (fields[number] === undefined) reader.skip(wireType, number);
      else decodeField(message, fields[number], wireType, depth);
    }
    if (reader.pos !== end) throw new Error(`it is damaged near byte ${end}`);
    if (kind === 'tensor') tensors.push(message);
    return message;
  }

  try {
    return { model: decodeMessage('model', file.length, 0), tensors };
  } catch (error) {
    // The reader throws a RangeError when it runs out of bytes.
    const cause = error instanceof RangeError ? 'it is cut off' : (error as Error).message;
    throw new Error(`the file is not a valid ONNX model: ${cause}`);
  }
}
