import {
  AvgPool,
  AvgPool3D,
  AvgPool3DGrad,
  AvgPoolGrad,
  type AvgPoolGradInputs,
  type KernelConfig,
  MaxPool,
  MaxPool3D,
  MaxPool3DGrad,
  MaxPoolGrad,
  MaxPoolWithArgmax,
  type MaxPoolWithArgmaxAttrs,
  type UnaryInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { IndexOrigin, maxPoolArgmaxParams } from '../../generated/params.js';
import { asFloat, asNumber, cast, castReal } from './elementwise.js';
import { type Context, check, checkRank, kernel, type TensorInfo } from './kernel.js';
import { isChannelsFirst, slideWindow, type WindowAttrs } from './window.js';

interface PoolAttrs extends Pick<WindowAttrs, 'strides' | 'dilations' | 'pad' | 'dimRoundingMode'> {
  filterSize: WindowAttrs['size'];
  dataFormat?: string;
}

interface Pooling {
  shape: number[];
  params: number[];
}

export function poolingOf(x: TensorInfo, rank: number, attrs: PoolAttrs): Pooling {
  const { filterSize: size, strides, dilations, pad, dimRoundingMode, dataFormat } = attrs;
  checkRank('the input', x, rank);
  check(!isChannelsFirst(dataFormat), () => `the channels must come last, not as in ${dataFormat}`);
  const window = slideWindow(x.shape.slice(1, -1), {
    size,
    strides,
    dilations,
    pad,
    dimRoundingMode,
  });
  return { shape: [x.shape[0], ...window.outShape, x.shape[rank - 1]], params: window.params };
}

/** The maxima of `inputs[0]` and their indices. A second input is added to each window first. */
export function argmaxPool(
  context: Context,
  inputs: TensorInfo[],
  { shape, params }: Pooling,
  origin: IndexOrigin,
  lastWins = false,
): TensorInfo[] {
  const outputs = [{ shape, dtype: inputs[0].dtype }, { shape, dtype: 'int32' } as const];
  const allParams = params.concat(maxPoolArgmaxParams(origin, lastWins));
  return context.runMany(Op.maxPoolArgmax, inputs, outputs, allParams);
}

/** Returns dy as float32, once it is seen to have the shape of the pooled tensor. */
export function pooledGradient(context: Context, dy: TensorInfo, { shape }: Pooling): TensorInfo {
  check(util.arraysEqual(dy.shape, shape), () => `dy must be [${shape}], but is [${dy.shape}]`);
  return asFloat(context, dy);
}

function maxPool(context: Context, input: TensorInfo, { shape, params }: Pooling): TensorInfo {
  const x = asNumber(context, input);
  return context.run(Op.maxPool, [x], { shape, dtype: x.dtype }, params);
}

function avgPool(context: Context, x: TensorInfo, { shape, params }: Pooling): TensorInfo {
  return context.run(Op.avgPool, [asFloat(context, x)], { shape, dtype: 'float32' }, params);
}

/** As on the cpu backend, two dimensions keep the input's dtype, and three give float32. */
function pool(name: string, rank: number, compute: typeof maxPool): KernelConfig {
  return kernel<UnaryInputs, PoolAttrs>(name, (context, { x }, attrs) => {
    const pooling = poolingOf(x, rank, attrs);
    if (rank === 5) return cast(context, compute(context, x, pooling), 'float32');
    // tfjs-core's specs make this an identity even where stride and padding say otherwise.
    const size = attrs.filterSize;
    const isOneCell = typeof size === 'number' ? size === 1 : size[0] === 1 && size[1] === 1;
    if (isOneCell && util.arraysEqual(pooling.shape, x.shape)) return castReal(context, x, x.dtype);
    return cast(context, compute(context, x, pooling), x.dtype);
  });
}

/** tfjs-core drops dimRoundingMode on the way to a gradient, so dy tells how sizes were rounded. */
function poolingBehind(dy: TensorInfo, input: TensorInfo, rank: number, attrs: PoolAttrs): Pooling {
  const pooling = poolingOf(input, rank, attrs);
  const isRounded = (length: number, axis: number) =>
    length === pooling.shape[axis] ||
    (axis > 0 && axis < rank - 1 && length === pooling.shape[axis] + 1);
  const fits = dy.shape.length === rank && dy.shape.every(isRounded);
  return fits ? { ...pooling, shape: dy.shape } : pooling;
}

function avgPoolGradient(name: string, rank: number): KernelConfig {
  return kernel<AvgPoolGradInputs, PoolAttrs>(name, (context, { dy, input }, attrs) => {
    const pooling = poolingBehind(dy, input, rank, attrs);
    const inputs = [pooledGradient(context, dy, pooling)];
    const output = { shape: input.shape, dtype: 'float32' } as const;
    return context.run(Op.avgPoolGradient, inputs, output, pooling.params);
  });
}

/** As on the cpu backend, a tie goes to the first cell in two dimensions and the last in three. */
function maxPoolGradient(name: string, rank: number): KernelConfig {
  return kernel<AvgPoolGradInputs, PoolAttrs>(name, (context, { dy, input }, attrs) => {
    const pooling = poolingBehind(dy, input, rank, attrs);
    const x = asNumber(context, input);
    const [, indices] = argmaxPool(context, [x], pooling, IndexOrigin.image, rank === 5);
    const inputs = [pooledGradient(context, dy, pooling), indices];
    return context.run(Op.routeGradient, inputs, { shape: x.shape, dtype: 'float32' });
  });
}

export const maxPoolWithArgmaxConfig = kernel<UnaryInputs, MaxPoolWithArgmaxAttrs>(
  MaxPoolWithArgmax,
  (context, { x }, attrs) => {
    const origin = attrs.includeBatchInIndex ? IndexOrigin.batch : IndexOrigin.image;
    const pooling = poolingOf(x, 4, attrs);
    const [maxima, indices] = argmaxPool(context, [asNumber(context, x)], pooling, origin);
    return [cast(context, maxima, x.dtype), indices];
  },
);

export const poolConfigs: KernelConfig[] = [
  pool(MaxPool, 4, maxPool),
  pool(MaxPool3D, 5, maxPool),
  pool(AvgPool, 4, avgPool),
  pool(AvgPool3D, 5, avgPool),
  maxPoolGradient(MaxPoolGrad, 4),
  maxPoolGradient(MaxPool3DGrad, 5),
  avgPoolGradient(AvgPoolGrad, 4),
  avgPoolGradient(AvgPool3DGrad, 5),
  maxPoolWithArgmaxConfig,
];
