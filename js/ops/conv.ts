// Convolutions over one to three spatial axes. An input is [batch, spatial..., channels]. A dense
// filter is [spatial..., input channels, output channels], and a depthwise one ends in the number of
// outputs for each input channel.

import { Op } from '../generated/ops.js';
import { check } from './checks.js';
import type { Context, Operand } from './context.js';
import { asFloat } from './elementwise.js';
import { matMul, matMulSuitsInt8, type Precision } from './matmul.js';
import { sameShape, withRank } from './shapes.js';
import {
  asImage,
  type Geometry,
  isPointwise,
  runWindowed,
  type Sliding,
  slideWindow,
} from './window.js';

export type ConvKind = 'dense' | 'depthwise';

export function convGeometry(
  kind: ConvKind,
  xShape: readonly number[],
  filterShape: readonly number[],
  sliding: Sliding,
): Geometry {
  const rank = xShape.length;
  check(
    filterShape?.length === rank,
    () => `the filter must have rank ${rank}, but is [${filterShape}]`,
  );
  const geometry = slideWindow(xShape, filterShape, sliding);
  geometry.shape[rank - 1] =
    filterShape[rank - 1] * (kind === 'depthwise' ? filterShape[rank - 2] : 1);
  return geometry;
}

const asFilter = (filter: Operand) => withRank(filter, Math.max(filter.shape.length, 4));

/** A smaller 1x1 filter gains more from running in one step with a depthwise convolution. */
const fewestInt8Weights = 2 ** 11;

/** Whether a dense convolution is a matMul of its own operands, and that suits 8 bits. */
export function convSuitsInt8(x: Operand, filter: Operand, sliding: Sliding): boolean {
  const geometry = convGeometry('dense', x.shape, filter.shape, sliding);
  const [depth, columns] = filter.shape.slice(-2);
  const isProduct = isPointwise(x, geometry) && x.shape[x.shape.length - 1] === depth;
  return isProduct && depth * columns >= fewestInt8Weights && matMulSuitsInt8(filter);
}

export function conv(
  context: Context,
  kind: ConvKind,
  x: Operand,
  filter: Operand,
  sliding: Sliding,
  precision: Precision = 'float32',
): Operand {
  if (precision === 'int8' && kind === 'dense' && convSuitsInt8(x, filter, sliding)) {
    return matMul(context, x, filter, false, false, precision);
  }
  const inputs = [asImage(asFloat(context, x)), asFilter(asFloat(context, filter))];
  const geometry = convGeometry(kind, x.shape, filter.shape, sliding);
  return runWindowed(context, kind === 'depthwise' ? Op.depthwise : Op.conv, inputs, geometry);
}

/** The forward convolution's parameters, once it is clear that `dy` has its output's shape. */
function forwardParams(
  kind: ConvKind,
  xShape: number[],
  filterShape: number[],
  dy: Operand,
  sliding: Sliding,
): number[] {
  const { shape, params } = convGeometry(kind, xShape, filterShape, sliding);
  check(
    sameShape(dy.shape, shape),
    () => `convolving [${xShape}] with [${filterShape}] gives [${shape}], but dy is [${dy.shape}]`,
  );
  return params;
}

/**
 * The gradient of a convolution's input, of `shape`. `filter` and `sliding` are those of the forward
 * convolution, which leads from `shape` to the shape of `dy`.
 */
export function convTranspose(
  context: Context,
  kind: ConvKind,
  dy: Operand,
  filter: Operand,
  shape: number[],
  sliding: Sliding,
): Operand {
  const params = forwardParams(kind, shape, filter.shape, dy, sliding);
  const op = kind === 'depthwise' ? Op.depthwiseInputGradient : Op.convInputGradient;
  const inputs = [asImage(asFloat(context, dy)), asFilter(asFloat(context, filter))];
  return runWindowed(context, op, inputs, { shape, params });
}

/** For two or three spatial axes. */
export function convFilterGradient(
  context: Context,
  kind: ConvKind,
  x: Operand,
  dy: Operand,
  shape: number[],
  sliding: Sliding,
): Operand {
  const params = forwardParams(kind, x.shape, shape, dy, sliding);
  const op = kind === 'depthwise' ? Op.depthwiseFilterGradient : Op.convFilterGradient;
  const inputs = [asFloat(context, x), asFloat(context, dy)];
  return context.run(op, inputs, { shape, dtype: 'float32' }, params);
}
