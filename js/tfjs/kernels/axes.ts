import { check } from './kernel.js';

/** An axis counted from the front. A negative one counts from the back. */
export function axisIndex(axis: number, rank: number): number {
  check(
    Number.isInteger(axis) && axis >= -rank && axis < rank,
    () => `the axis must be an integer in [${-rank}, ${rank}), but is ${axis}`,
  );
  return axis < 0 ? axis + rank : axis;
}

/** For each axis, whether `axes` names it. No list at all names every axis. */
export function axisFlags(axes: number | number[] | undefined, rank: number): boolean[] {
  const flags = new Array<boolean>(rank).fill(axes == null);
  for (const axis of typeof axes === 'number' ? [axes] : (axes ?? [])) {
    flags[axisIndex(axis, rank)] = true;
  }
  return flags;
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

/** Checks the amounts before and after each of `length` axes. */
export function checkPairs(name: string, pairs: readonly number[][], length: number): void {
  check(
    Array.isArray(pairs) && pairs.length === length,
    () => `${name} must hold ${length} pairs, but is ${JSON.stringify(pairs)}`,
  );
  for (const pair of pairs) checkCounts(`each pair of ${name}`, pair, 2);
}
