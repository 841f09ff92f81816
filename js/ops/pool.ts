// Pools over one to three spatial axes. Each takes the geometry that `slideWindow` gives.

import { Op } from '../generated/ops.js';
import { IndexOrigin, maxPoolArgmaxParams } from '../generated/params.js';
import { checkShape } from './checks.js';
import type { Context, Operand } from './context.js';
import { asFloat, asNumber } from './elementwise.js';
import { reshaped } from './shapes.js';
import { asImage, type Geometry, imageShape, runWindowed } from './window.js';

/** The result is float32 for float32, and int32 otherwise. */
export function maxPool(context: Context, x: Operand, geometry: Geometry): Operand {
  return runWindowed(context, Op.maxPool, [asImage(asNumber(context, x))], geometry);
}

/** Padding does not count among a window's cells. */
export function avgPool(context: Context, x: Operand, geometry: Geometry): Operand {
  return runWindowed(context, Op.avgPool, [asImage(asFloat(context, x))], geometry);
}

/** The maxima of `x` and their indices. A filter is added to each window first. */
export function argmaxPool(
  context: Context,
  x: Operand,
  { shape, params }: Geometry,
  origin: IndexOrigin,
  { filter }: { filter?: Operand } = {},
): Operand[] {
  const image = asImage(asNumber(context, x));
  const outputs = [image.dtype, 'int32' as const].map((dtype) => ({
    shape: imageShape(shape),
    dtype,
  }));
  const allParams = params.concat(maxPoolArgmaxParams(origin));
  const results = context.runMany(
    Op.maxPoolArgmax,
    filter ? [image, filter] : [image],
    outputs,
    allParams,
  );
  return results.map((result) => reshaped(result, shape));
}

/** Adds each value of `dy` to the cell of a tensor of `shape` that `argmaxPool` chose for it. */
export function routeGradient(
  context: Context,
  dy: Operand,
  indices: Operand,
  shape: number[],
): Operand {
  return context.run(Op.routeGradient, [asFloat(context, dy), indices], {
    shape,
    dtype: 'float32',
  });
}

export function maxPoolGradient(
  context: Context,
  dy: Operand,
  x: Operand,
  geometry: Geometry,
): Operand {
  checkShape('dy', dy, geometry.shape);
  const [, indices] = argmaxPool(context, x, geometry, IndexOrigin.image);
  return routeGradient(context, dy, indices, x.shape);
}

/** `shape` is that of the pool's input. */
export function avgPoolGradient(
  context: Context,
  dy: Operand,
  shape: number[],
  geometry: Geometry,
): Operand {
  checkShape('dy', dy, geometry.shape);
  const inputs = [asImage(asFloat(context, dy))];
  return runWindowed(context, Op.avgPoolGradient, inputs, { shape, params: geometry.params });
}
