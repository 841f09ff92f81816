import {
  Conv2DBackpropFilter,
  Conv2DBackpropInput,
  Conv3DBackpropFilterV2,
  Conv3DBackpropInputV2,
  DepthwiseConv2dNativeBackpropFilter,
  DepthwiseConv2dNativeBackpropInput,
  type KernelConfig,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import {
  asImage,
  type ConvAttrs,
  type ConvKind,
  convGeometry,
  dense2d,
  dense3d,
  depthwise2d,
  inDataFormat,
} from './conv.js';
import { asFloat } from './elementwise.js';
import { type Context, check, kernel, type TensorInfo } from './kernel.js';
import { slice } from './layout.js';
import { isChannelsFirst } from './window.js';

/** The forward convolution's parameters, once it is clear that `dy` has its output's shape. */
function forwardParams(
  kind: ConvKind,
  xShape: number[],
  filterShape: number[],
  dy: TensorInfo,
  attrs: ConvAttrs,
): number[] {
  const { shape, params } = convGeometry(kind, xShape, filterShape, attrs);
  check(
    util.arraysEqual(dy.shape, shape),
    () => `convolving [${xShape}] with [${filterShape}] gives [${shape}], but dy is [${dy.shape}]`,
  );
  return params;
}

/** conv2dTranspose may be given more rows and columns than its output needs, and ignores them. */
function cropped(context: Context, image: TensorInfo, shape: number[]): TensorInfo {
  const isSpatial = (axis: number) => axis > 0 && axis < shape.length - 1;
  const kept = image.shape.map((size, axis) =>
    isSpatial(axis) ? Math.min(size, shape[axis]) : size,
  );
  if (util.arraysEqual(kept, image.shape)) return image;
  return slice(context, image, Array(kept.length).fill(0), kept);
}

function inputGradient(name: string, kind: ConvKind): KernelConfig {
  return kernel<{ dy: TensorInfo; filter: TensorInfo }, ConvAttrs & { inputShape: number[] }>(
    name,
    (context, inputs, attrs) => {
      const filter = asFloat(context, inputs.filter);
      const shape = [...attrs.inputShape];
      if (isChannelsFirst(attrs.dataFormat)) shape.push(...shape.splice(1, 1));
      const reached = convGeometry(kind, shape, filter.shape, attrs).shape;
      const dy = cropped(context, asImage(context, inputs.dy, attrs), reached);
      const params = forwardParams(kind, shape, filter.shape, dy, attrs);
      const op = kind.depthwise ? Op.depthwiseInputGradient : Op.convInputGradient;
      const dx = context.run(op, [dy, filter], { shape, dtype: 'float32' }, params);
      return inDataFormat(context, dx, attrs);
    },
  );
}

function filterGradient(name: string, kind: ConvKind): KernelConfig {
  return kernel<{ x: TensorInfo; dy: TensorInfo }, ConvAttrs & { filterShape: number[] }>(
    name,
    (context, inputs, attrs) => {
      const x = asImage(context, inputs.x, attrs);
      const dy = asImage(context, inputs.dy, attrs);
      const params = forwardParams(kind, x.shape, attrs.filterShape, dy, attrs);
      const op = kind.depthwise ? Op.depthwiseFilterGradient : Op.convFilterGradient;
      return context.run(op, [x, dy], { shape: attrs.filterShape, dtype: 'float32' }, params);
    },
  );
}

export const convGradientConfigs: KernelConfig[] = [
  inputGradient(Conv2DBackpropInput, dense2d),
  inputGradient(Conv3DBackpropInputV2, dense3d),
  inputGradient(DepthwiseConv2dNativeBackpropInput, depthwise2d),
  filterGradient(Conv2DBackpropFilter, dense2d),
  filterGradient(Conv3DBackpropFilterV2, dense3d),
  filterGradient(DepthwiseConv2dNativeBackpropFilter, depthwise2d),
];
