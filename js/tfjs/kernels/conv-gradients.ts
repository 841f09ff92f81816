import { type KernelConfig, util } from '@tensorflow/tfjs-core';
import {
  checkRank,
  convFilterGradient,
  convGeometry,
  convTranspose,
  slice,
} from '../../ops/index.js';
import {
  type ConvType,
  dense2d,
  dense3d,
  depthwise2d,
  inDataFormat,
  withChannelsLast,
} from './conv.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';
import { isChannelsFirst, slidingOf, type WindowAttrs } from './window.js';

/** conv2dTranspose may be given more rows and columns than its output needs, and ignores them. */
function cropped(context: Context, image: TensorInfo, shape: number[]): TensorInfo {
  const isSpatial = (axis: number) => axis > 0 && axis < shape.length - 1;
  const kept = image.shape.map((size, axis) =>
    isSpatial(axis) ? Math.min(size, shape[axis]) : size,
  );
  if (util.arraysEqual(kept, image.shape)) return image;
  return slice(context, image, Array(kept.length).fill(0), kept);
}

function inputGradient(name: string, { kind, rank }: ConvType): KernelConfig {
  return kernel<{ dy: TensorInfo; filter: TensorInfo }, WindowAttrs & { inputShape: number[] }>(
    name,
    (context, inputs, attrs) => {
      const { filter } = inputs;
      checkRank('the filter', filter, rank);
      const shape = [...attrs.inputShape];
      if (isChannelsFirst(attrs.dataFormat)) shape.push(...shape.splice(1, 1));
      const sliding = slidingOf(attrs);
      const reached = convGeometry(kind, shape, filter.shape, sliding).shape;
      const dy = cropped(context, withChannelsLast(context, inputs.dy, attrs), reached);
      return inDataFormat(context, convTranspose(context, kind, dy, filter, shape, sliding), attrs);
    },
  );
}

function filterGradient(name: string, { kind, rank }: ConvType): KernelConfig {
  return kernel<{ x: TensorInfo; dy: TensorInfo }, WindowAttrs & { filterShape: number[] }>(
    name,
    (context, inputs, attrs) => {
      checkRank('the input', inputs.x, rank);
      const x = withChannelsLast(context, inputs.x, attrs);
      const dy = withChannelsLast(context, inputs.dy, attrs);
      return convFilterGradient(context, kind, x, dy, attrs.filterShape, slidingOf(attrs));
    },
  );
}

export const convGradientConfigs: KernelConfig[] = [
  inputGradient('Conv2DBackpropInput', dense2d),
  inputGradient('Conv3DBackpropInputV2', dense3d),
  inputGradient('DepthwiseConv2dNativeBackpropInput', depthwise2d),
  filterGradient('Conv2DBackpropFilter', dense2d),
  filterGradient('Conv3DBackpropFilterV2', dense3d),
  filterGradient('DepthwiseConv2dNativeBackpropFilter', depthwise2d),
];
