// Turns a TensorProto into values. Where it can, it leaves them in the file's own bytes.
import { BinaryReader } from '@bufbuild/protobuf/wire';
import { checkedSize } from '../../runtime/limits.js';
import { limits } from '../limits.js';
import { type ElementType, type HostTensor, innerType, narrowInt64, typeName } from '../types.js';
import type { TensorProto } from './protobuf.js';

const elementBytes: Record<string, number> = {
  float32: 4,
  float16: 2,
  bfloat16: 2,
  float64: 8,
  int32: 4,
  int64: 8,
  int8: 1,
  uint8: 1,
  bool: 1,
  int4: 0.5,
  uint4: 0.5,
};

/** The types that stand for those of 4 bits. */
const nibbleTypes: Record<string, ElementType | undefined> = { int4: 'int8', uint4: 'uint8' };

/** The size of the values as they are stored, or undefined for a type that is not supported. */
export function storedBytes({ dims = [], dataType }: TensorProto): number | undefined {
  if (dims.length > limits.rank) {
    throw new Error(`its rank of ${dims.length} is above the limit of ${limits.rank}`);
  }
  const bytes = elementBytes[typeName(dataType)];
  return bytes && Math.ceil(bytes * checkedSize(dims));
}

export function joined(chunks: readonly Uint8Array[] = []): Uint8Array {
  if (chunks.length === 1) return chunks[0];
  const whole = new Uint8Array(chunks.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return whole;
}

/** Gives a list of varints the layout of raw data, with `width` bytes for each. */
function fromVarints(varints: Uint8Array, width: number): Uint8Array {
  // The last byte of each is the only one below 128.
  const count = varints.reduce((sum, byte) => sum + Number(byte < 128), 0);
  const reader = new BinaryReader(varints);
  if (width === 8) {
    const values = BigInt64Array.from({ length: count }, () => BigInt(reader.int64()));
    return new Uint8Array(values.buffer);
  }
  const values = new (width === 4 ? Int32Array : width === 2 ? Int16Array : Int8Array)(count);
  for (let i = 0; i < count; i++) values[i] = reader.int32();
  return new Uint8Array(values.buffer);
}

function rawBytes(tensor: TensorProto, name: string): Uint8Array {
  if (tensor.rawData !== undefined) return tensor.rawData;
  if (name === 'float32') return joined(tensor.floatData);
  if (name === 'float64') return joined(tensor.doubleData);
  const varints = joined(name === 'int64' ? tensor.int64Data : tensor.int32Data);
  return fromVarints(varints, elementBytes[name]);
}

interface ArrayType<Values> {
  readonly BYTES_PER_ELEMENT: number;
  new (buffer: ArrayBufferLike, offset: number, length: number): Values;
}

function viewed<Values>(bytes: Uint8Array, Type: ArrayType<Values>): Values {
  const width = Type.BYTES_PER_ELEMENT;
  const { buffer, byteOffset } = bytes.byteOffset % width === 0 ? bytes : new Uint8Array(bytes);
  return new Type(buffer, byteOffset, bytes.length / width);
}

let halfValues: Float32Array | undefined;

function halfValue(bits: number): number {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const special = fraction === 0 ? Infinity : Number.NaN;
  const finite = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  return (bits >> 15 ? -1 : 1) * (exponent === 31 ? special : finite);
}

function widened(bytes: Uint8Array, name: string): Float32Array {
  if (name === 'float64') return new Float32Array(viewed(bytes, Float64Array));
  const halves = viewed(bytes, Uint16Array);
  if (name === 'bfloat16') return new Float32Array(Int32Array.from(halves, (h) => h << 16).buffer);
  halfValues ??= Float32Array.from({ length: 2 ** 16 }, (_, bits) => halfValue(bits));
  const values = new Float32Array(halves.length);
  for (let i = 0; i < halves.length; i++) values[i] = halfValues[halves[i]];
  return values;
}

function valuesOf(bytes: Uint8Array, name: string): Pick<HostTensor, 'values' | 'isSaturated'> {
  if (name === 'int64') return narrowInt64(viewed(bytes, Int32Array));
  if (name === 'int32') return { values: viewed(bytes, Int32Array) };
  if (name === 'int8') return { values: viewed(bytes, Int8Array) };
  if (name === 'uint8' || name === 'bool') return { values: bytes };
  return { values: name === 'float32' ? viewed(bytes, Float32Array) : widened(bytes, name) };
}

/** The first of each two values is in the low half of their byte. */
function nibblesOf(bytes: Uint8Array, count: number, isSigned: boolean) {
  const signed = new Int8Array(count);
  for (let i = 0; i < count; i++) signed[i] = bytes[i >> 1] << (i & 1 ? 0 : 4);
  return signed.map((value) => (isSigned ? value >> 4 : (value >> 4) & 15));
}

/** A tensor of the file. Its size has been checked, and its values are decoded only on demand. */
export interface StoredTensor {
  readonly type: ElementType;
  readonly shape: number[];
  /** The values as the file has them, in the layout of raw data. */
  readonly bytes: Uint8Array;
  readonly hasFourBits: boolean;
  decode(): HostTensor;
}

/** Returns undefined for a type that is not supported. */
export function storedTensor(tensor: TensorProto): StoredTensor | undefined {
  const [name, shape] = [typeName(tensor.dataType), tensor.dims ?? []];
  const type = nibbleTypes[name] ?? innerType(tensor.dataType);
  if (type === undefined) return undefined;
  const [wanted, bytes] = [storedBytes(tensor), rawBytes(tensor, name)];
  if (bytes.length !== wanted) {
    throw new Error(
      `[${shape}] of ${name} takes ${wanted} bytes, but the file has ${bytes.length}`,
    );
  }
  const hasFourBits = name in nibbleTypes;
  const values = () =>
    hasFourBits
      ? { values: nibblesOf(bytes, checkedSize(shape), type === 'int8') }
      : valuesOf(bytes, name);
  return { type, shape, bytes, hasFourBits, decode: () => ({ type, shape, ...values() }) };
}
