import {
  Conv2D,
  Conv3D,
  DepthwiseConv2dNative,
  FusedConv2D,
  type FusedConv2DAttrs,
  type FusedConv2DInputs,
  FusedDepthwiseConv2D,
  type KernelConfig,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { matmulParams } from '../../generated/params.js';
import type { BackendWasm } from '../backend.js';
import { mayTakeInt8, takesInt8 } from '../precision.js';
import { asFloat } from './elementwise.js';
import { biasAndActivate, type FusedAttrs, type FusedInputs } from './fused.js';
import { type Context, check, kernel, type TensorInfo } from './kernel.js';
import { channelsFirst, channelsLast } from './layout.js';
import { isChannelsFirst, slideWindow, type WindowAttrs } from './window.js';

export interface ConvAttrs extends Omit<WindowAttrs, 'size' | 'channelsFirst'> {
  dataFormat?: string;
}

interface ConvInputs {
  x: TensorInfo;
  filter: TensorInfo;
}

export interface ConvKind {
  rank: number;
  depthwise: boolean;
}

export const dense2d: ConvKind = { rank: 4, depthwise: false };
export const dense3d: ConvKind = { rank: 5, depthwise: false };
export const depthwise2d: ConvKind = { rank: 4, depthwise: true };

/** The window's parameters and the output's shape, given channels-last shapes. */
export function convGeometry(
  { rank, depthwise }: ConvKind,
  xShape: readonly number[],
  filterShape: readonly number[],
  { strides, dilations, pad, dimRoundingMode, dataFormat }: ConvAttrs,
): { shape: number[]; params: number[] } {
  check(xShape?.length === rank, () => `the input must have rank ${rank}, but is [${xShape}]`);
  check(
    filterShape?.length === rank,
    () => `the filter must have rank ${rank}, but is [${filterShape}]`,
  );
  const { outShape, params } = slideWindow(xShape.slice(1, -1), {
    size: filterShape,
    strides,
    dilations,
    pad,
    dimRoundingMode,
    channelsFirst: isChannelsFirst(dataFormat),
  });
  const channels = filterShape[rank - 1] * (depthwise ? filterShape[rank - 2] : 1);
  return { shape: [xShape[0], ...outShape, channels], params };
}

/** An image as the C kernels take it: float32, channels last. */
export function asImage(context: Context, x: TensorInfo, { dataFormat }: ConvAttrs): TensorInfo {
  const floats = asFloat(context, x);
  const transposes = isChannelsFirst(dataFormat) && x.shape.length > 2;
  return transposes ? channelsLast(context, floats) : floats;
}

export function inDataFormat(context: Context, y: TensorInfo, attrs: ConvAttrs): TensorInfo {
  return isChannelsFirst(attrs.dataFormat) ? channelsFirst(context, y) : y;
}

/** A smaller 1x1 filter gains more from running in one step with a depthwise convolution. */
const fewestInt8Weights = 2 ** 11;

/** Whether the convolution is a matMul of its own operands, and that takes 8 bits. */
function isInt8Product(x: TensorInfo, filter: TensorInfo, shape: number[], params: number[]) {
  const [depth, columns] = filter.shape.slice(-2);
  // Each axis has a size, a stride and a dilation of 1, and then no padding.
  const isPointwise =
    params.every((value, index) => value === (index % 4 === 3 ? 0 : 1)) &&
    x.shape.every((size, axis) => size === (axis === shape.length - 1 ? depth : shape[axis]));
  return isPointwise && depth * columns >= fewestInt8Weights && takesInt8(filter, depth, columns);
}

function convolve(kind: ConvKind, context: Context, inputs: ConvInputs, attrs: ConvAttrs) {
  const x = asImage(context, inputs.x, attrs);
  const filter = asFloat(context, inputs.filter);
  const { shape, params } = convGeometry(kind, x.shape, filter.shape, attrs);
  const output = { shape, dtype: 'float32' } as const;
  const y =
    !kind.depthwise && mayTakeInt8(filter) && isInt8Product(x, filter, shape, params)
      ? context.run(Op.matmul, [x, filter], output, matmulParams(false, false, true))
      : context.run(kind.depthwise ? Op.depthwise : Op.conv, [x, filter], output, params);
  return inDataFormat(context, y, attrs);
}

function plainConfig(name: string, kind: ConvKind): KernelConfig {
  return kernel<ConvInputs, ConvAttrs>(name, (context, inputs, attrs) =>
    convolve(kind, context, inputs, attrs),
  );
}

function fusedConfig(name: string, kind: ConvKind): KernelConfig {
  return kernel<ConvInputs & FusedInputs, ConvAttrs & FusedAttrs>(
    name,
    (context, inputs, attrs) => {
      const y = convolve(kind, context, inputs, attrs);
      return biasAndActivate(context, y, inputs, attrs, isChannelsFirst(attrs.dataFormat));
    },
  );
}

export const fusedConv2DConfig = fusedConfig(FusedConv2D, dense2d);

export const fusedConv2D = fusedConv2DConfig.kernelFunc as unknown as (args: {
  inputs: FusedConv2DInputs;
  attrs: FusedConv2DAttrs;
  backend: BackendWasm;
}) => TensorInfo;

export const convConfigs: KernelConfig[] = [
  plainConfig(Conv2D, dense2d),
  plainConfig(Conv3D, dense3d),
  plainConfig(DepthwiseConv2dNative, depthwise2d),
  fusedConv2DConfig,
  fusedConfig(FusedDepthwiseConv2D, depthwise2d),
];
