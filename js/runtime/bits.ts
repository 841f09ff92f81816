// Numbers as the 32-bit words of an op's parameters.
import type { DataType } from './tensor.js';

const double = new Float64Array(1);
const float = new Float32Array(double.buffer);
const words = new Int32Array(double.buffer);

export function floatBits(value: number): number {
  float[0] = value;
  return words[0];
}

export function doubleBits(value: number, word: 0 | 1): number {
  double[0] = value;
  return words[word];
}

/** One element of a dtype. */
export function valueBits(value: number, dtype: DataType): number {
  if (dtype === 'bool') return Number(value !== 0);
  return dtype === 'int32' ? value | 0 : floatBits(value);
}
