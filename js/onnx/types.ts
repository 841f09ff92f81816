// ONNX's element types, and how the kernels hold them.

/** By their numbers in onnx.proto, and under the names that onnxruntime gives them. */
const typeNames = (
  'undefined float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32 ' +
  'uint64 complex64 complex128 bfloat16 float8e4m3fn float8e4m3fnuz float8e5m2 float8e5m2fnuz ' +
  'uint4 int4 float4e2m1 float8e8m0 uint2 int2'
).split(' ');

export const typeName = (code = 0) => typeNames[code] ?? `type ${code}`;

/** The types of a model's inputs and outputs, and the arrays in which they come and go. */
export const elementArrays = {
  float32: Float32Array,
  int32: Int32Array,
  int64: BigInt64Array,
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
};

export type ElementType = keyof typeof elementArrays;
export type ElementArray = Float32Array | Int32Array | BigInt64Array | Int8Array | Uint8Array;

export const isElementType = (name: string): name is ElementType => name in elementArrays;

const otherFloats = ['float16', 'bfloat16', 'float64'];

/** The type that stands for this one inside a model, where every float is a float32. */
export function innerType(code?: number): ElementType | undefined {
  const name = typeName(code);
  if (otherFloats.includes(name)) return 'float32';
  return isElementType(name) ? name : undefined;
}

/** The kernels hold every integer as an int32. */
export const dtypeOf = (type: ElementType) =>
  type === 'float32' || type === 'bool' ? type : 'int32';

export const int32 = { least: -(2 ** 31), most: 2 ** 31 - 1 } as const;

/** The least and the greatest value of each type that is narrower than the kernels hold it. */
export const byteRanges: Partial<Record<ElementType, [number, number]>> = {
  uint8: [0, 255],
  int8: [-128, 127],
};

/** A tensor whose values are in JavaScript. Those of an int64 are in an Int32Array. */
export interface HostTensor {
  readonly type: ElementType;
  readonly shape: number[];
  readonly values: Exclude<ElementArray, BigInt64Array>;
  /** Whether an int64 did not fit, and has become the nearest int32. */
  readonly isSaturated?: boolean;
}

/** Narrows int64 values, which are given as pairs of words. */
export function narrowInt64(words: Int32Array): Pick<HostTensor, 'values' | 'isSaturated'> {
  const values = new Int32Array(words.length / 2);
  let isSaturated = false;
  for (let i = 0; i < values.length; i++) {
    const [low, high] = [words[2 * i], words[2 * i + 1]];
    const fits = high === low >> 31;
    values[i] = fits ? low : high < 0 ? int32.least : int32.most;
    isSaturated ||= !fits;
  }
  return { values, isSaturated };
}

export function widenToInt64(values: Int32Array): BigInt64Array {
  const words = new Int32Array(2 * values.length);
  for (let i = 0; i < values.length; i++) {
    words[2 * i] = values[i];
    words[2 * i + 1] = values[i] >> 31;
  }
  return new BigInt64Array(words.buffer);
}

export const saturate = (value: number) => Math.max(int32.least, Math.min(value, int32.most));
