import type { DataType, Operand } from './context.js';

export function check(condition: boolean, cause: () => string): asserts condition {
  if (!condition) throw new Error(cause());
}

export const realTypes: readonly DataType[] = ['float32', 'int32', 'bool'];

export function checkDtype(name: string, tensor: Operand, allowed: readonly DataType[]): void {
  if (!allowed.includes(tensor.dtype)) {
    throw new Error(`${name} must be ${allowed.join(' or ')}; ${tensor.dtype} is not supported`);
  }
}

export function checkRank(name: string, { shape }: Operand, rank: number): void {
  if (shape.length !== rank) throw new Error(`${name} must have rank ${rank}, but is [${shape}]`);
}

export function checkShape(name: string, { shape }: Operand, wanted: readonly number[]): void {
  check(
    shape.length === wanted.length && shape.every((length, axis) => length === wanted[axis]),
    () => `${name} must be [${wanted}], but is [${shape}]`,
  );
}

export function checkCount(name: string, value: number, least = 0): void {
  check(
    Number.isInteger(value) && value >= least,
    () => `${name} must be an integer of at least ${least}, but is ${value}`,
  );
}

/** Checks a list of `length` integers, none below `least`. */
export function checkCounts(name: string, values: readonly number[], length: number, least = 0) {
  check(
    values?.length === length && values.every((value) => Number.isInteger(value) && value >= least),
    () => `${name} must be ${length} integers of at least ${least}, but is [${values}]`,
  );
}

/** For each axis, an amount before it and one after it. */
export type Pairs = readonly (readonly number[])[];

export function checkPairs(name: string, pairs: Pairs, length: number): void {
  check(
    Array.isArray(pairs) && pairs.length === length,
    () => `${name} must hold ${length} pairs, but is ${JSON.stringify(pairs)}`,
  );
  for (const pair of pairs) checkCounts(`each pair of ${name}`, pair, 2);
}
