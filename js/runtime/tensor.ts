// The types and sizes of tensors.
import type { Dtype } from '../generated/backend.js';

export type NumericType = Exclude<keyof typeof Dtype, 'uint8'>;
/** No record takes a string tensor. A way in that has them keeps them on its own side. */
export type DataType = NumericType | 'string';
/** int32 values from 0 to 255 may be stored as bytes, which only some ops take. */
export type StoredType = DataType | 'uint8';
export type TypedArray = Float32Array | Int32Array | Uint8Array;

export interface TensorSpec {
  readonly shape: number[];
  readonly dtype: DataType;
}

/** Values, seen in a shape. */
export interface Operand extends TensorSpec {
  /** Names the values. Only the context that made it knows what it is. */
  readonly dataId: object;
}

export const arrayTypes = {
  float32: Float32Array,
  int32: Int32Array,
  bool: Uint8Array,
  uint8: Uint8Array,
  complex64: Float32Array,
};

/** The length of the array that holds `size` elements. */
export const arrayLength = (size: number, dtype: StoredType) =>
  dtype === 'complex64' ? 2 * size : size;
