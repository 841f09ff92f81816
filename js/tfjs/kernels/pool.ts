import type {
  AvgPoolGradInputs,
  KernelConfig,
  MaxPoolWithArgmaxAttrs,
  UnaryInputs,
} from '@tensorflow/tfjs-core';
import { IndexOrigin } from '../../generated/params.js';
import * as ops from '../../ops/index.js';
import {
  argmaxPool,
  avgPool,
  cast,
  castReal,
  check,
  checkRank,
  type Geometry,
  isPointwise,
  maxPool,
  type PerAxis,
  slideWindow,
} from '../../ops/index.js';
import { kernel, type TensorInfo } from './kernel.js';
import { isChannelsFirst, slidingOf, type WindowAttrs } from './window.js';

interface PoolAttrs extends WindowAttrs {
  filterSize: PerAxis;
}

export function poolingOf(x: TensorInfo, rank: number, attrs: PoolAttrs): Geometry {
  const { filterSize, dataFormat } = attrs;
  checkRank('the input', x, rank);
  check(!isChannelsFirst(dataFormat), () => `the channels must come last, not as in ${dataFormat}`);
  return slideWindow(x.shape, filterSize, slidingOf(attrs));
}

/** As on the cpu backend, two dimensions keep the input's dtype, and three give float32. */
function pool(name: string, rank: number, compute: typeof maxPool): KernelConfig {
  return kernel<UnaryInputs, PoolAttrs>(name, (context, { x }, attrs) => {
    const pooling = poolingOf(x, rank, attrs);
    if (rank === 5) return cast(context, compute(context, x, pooling), 'float32');
    if (isPointwise(x, pooling)) return castReal(context, x, x.dtype);
    return cast(context, compute(context, x, pooling), x.dtype);
  });
}

/** tfjs-core drops dimRoundingMode on the way to a gradient, so dy tells how sizes were rounded. */
function poolingBehind(
  dy: TensorInfo,
  input: TensorInfo,
  rank: number,
  attrs: PoolAttrs,
): Geometry {
  const pooling = poolingOf(input, rank, attrs);
  const isRounded = (length: number, axis: number) =>
    length === pooling.shape[axis] ||
    (axis > 0 && axis < rank - 1 && length === pooling.shape[axis] + 1);
  const fits = dy.shape.length === rank && dy.shape.every(isRounded);
  return fits ? { ...pooling, shape: dy.shape } : pooling;
}

function avgPoolGradient(name: string, rank: number): KernelConfig {
  return kernel<AvgPoolGradInputs, PoolAttrs>(name, (context, { dy, input }, attrs) =>
    ops.avgPoolGradient(context, dy, input.shape, poolingBehind(dy, input, rank, attrs)),
  );
}

function maxPoolGradient(name: string, rank: number): KernelConfig {
  return kernel<AvgPoolGradInputs, PoolAttrs>(name, (context, { dy, input }, attrs) =>
    ops.maxPoolGradient(context, dy, input, poolingBehind(dy, input, rank, attrs)),
  );
}

export const maxPoolWithArgmaxConfig = kernel<UnaryInputs, MaxPoolWithArgmaxAttrs>(
  'MaxPoolWithArgmax',
  (context, { x }, attrs) => {
    const origin = attrs.includeBatchInIndex ? IndexOrigin.batch : IndexOrigin.image;
    const pooling = poolingOf(x, 4, attrs);
    const [maxima, indices] = argmaxPool(context, x, pooling, origin);
    return [cast(context, maxima, x.dtype), indices];
  },
);

export const poolConfigs: KernelConfig[] = [
  pool('MaxPool', 4, maxPool),
  pool('MaxPool3D', 5, maxPool),
  pool('AvgPool', 4, avgPool),
  pool('AvgPool3D', 5, avgPool),
  maxPoolGradient('MaxPoolGrad', 4),
  maxPoolGradient('MaxPool3DGrad', 5),
  avgPoolGradient('AvgPoolGrad', 4),
  avgPoolGradient('AvgPool3DGrad', 5),
  maxPoolWithArgmaxConfig,
];
