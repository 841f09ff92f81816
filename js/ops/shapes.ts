import { check } from './checks.js';
import type { Operand } from './context.js';

export function sizeOf(shape: readonly number[]): number {
  let size = 1;
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis];
  return size;
}

export function sameShape(a: readonly number[], b: readonly number[]): boolean {
  if (a.length !== b.length) return false;
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return true;
}

export function broadcastShapes(a: readonly number[], b: readonly number[]): number[] {
  const rank = Math.max(a.length, b.length);
  const shape = new Array<number>(rank);
  for (let back = 1; back <= rank; back++) {
    const left = back <= a.length ? a[a.length - back] : 1;
    const right = back <= b.length ? b[b.length - back] : 1;
    if (left !== right && left !== 1 && right !== 1) {
      throw new Error(`Operands could not be broadcast together with shapes ${a} and ${b}.`);
    }
    shape[rank - back] = left === 1 ? right : left;
  }
  return shape;
}

/** The same data under another shape of the same size. It costs nothing. */
export function reshaped({ dataId, dtype }: Operand, shape: number[]): Operand {
  return { dataId, shape, dtype };
}

/** Adds axes of length one in front. */
export function withRank(x: Operand, rank: number): Operand {
  const missing = rank - x.shape.length;
  return missing === 0 ? x : reshaped(x, [...Array(missing).fill(1), ...x.shape]);
}

/** An axis counted from the front. A negative one counts from the back. */
export function axisIndex(axis: number, rank: number): number {
  check(
    Number.isInteger(axis) && axis >= -rank && axis < rank,
    () => `the axis must be an integer in [${-rank}, ${rank}), but is ${axis}`,
  );
  return axis < 0 ? axis + rank : axis;
}

/** No list at all names every axis. */
export type Axes = number | readonly number[] | undefined;

/** For each axis, whether `axes` names it. */
export function axisFlags(axes: Axes, rank: number): boolean[] {
  const flags = new Array<boolean>(rank).fill(axes == null);
  for (const axis of typeof axes === 'number' ? [axes] : (axes ?? [])) {
    flags[axisIndex(axis, rank)] = true;
  }
  return flags;
}
