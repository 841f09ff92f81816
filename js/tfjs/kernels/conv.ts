import type { FusedConv2DAttrs, FusedConv2DInputs, KernelConfig } from '@tensorflow/tfjs-core';
import {
  asFloat,
  type ConvKind,
  channelsFirst,
  channelsLast,
  checkRank,
  conv,
  convSuitsInt8,
} from '../../ops/index.js';
import type { BackendWasm } from '../backend.js';
import { precisionFor } from '../precision.js';
import { biasAndActivate, type FusedAttrs, type FusedInputs } from './fused.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';
import { isChannelsFirst, slidingOf, type WindowAttrs } from './window.js';

interface ConvInputs {
  x: TensorInfo;
  filter: TensorInfo;
}

export interface ConvType {
  kind: ConvKind;
  rank: number;
}

export const dense2d: ConvType = { kind: 'dense', rank: 4 };
export const dense3d: ConvType = { kind: 'dense', rank: 5 };
export const depthwise2d: ConvType = { kind: 'depthwise', rank: 4 };

export function withChannelsLast(context: Context, x: TensorInfo, attrs: WindowAttrs): TensorInfo {
  const transposes = isChannelsFirst(attrs.dataFormat) && x.shape.length > 2;
  return transposes ? channelsLast(context, asFloat(context, x)) : x;
}

export function inDataFormat(context: Context, y: TensorInfo, attrs: WindowAttrs): TensorInfo {
  return isChannelsFirst(attrs.dataFormat) ? channelsFirst(context, y) : y;
}

function convolve(
  { kind, rank }: ConvType,
  context: Context,
  inputs: ConvInputs,
  attrs: WindowAttrs,
) {
  checkRank('the input', inputs.x, rank);
  const x = withChannelsLast(context, inputs.x, attrs);
  const { filter } = inputs;
  const sliding = slidingOf(attrs);
  const suitsInt8 = () => kind === 'dense' && convSuitsInt8(x, filter, sliding);
  const precision = precisionFor(context.int8Requests, filter, suitsInt8);
  const y = conv(context, kind, x, filter, sliding, precision);
  return inDataFormat(context, y, attrs);
}

function plainConfig(name: string, type: ConvType): KernelConfig {
  return kernel<ConvInputs, WindowAttrs>(name, (context, inputs, attrs) =>
    convolve(type, context, inputs, attrs),
  );
}

function fusedConfig(name: string, type: ConvType): KernelConfig {
  return kernel<ConvInputs & FusedInputs, WindowAttrs & FusedAttrs>(
    name,
    (context, inputs, attrs) => {
      const y = convolve(type, context, inputs, attrs);
      return biasAndActivate(context, y, inputs, attrs, isChannelsFirst(attrs.dataFormat));
    },
  );
}

export const fusedConv2DConfig = fusedConfig('FusedConv2D', dense2d);

export const fusedConv2D = fusedConv2DConfig.kernelFunc as unknown as (args: {
  inputs: FusedConv2DInputs;
  attrs: FusedConv2DAttrs;
  backend: BackendWasm;
}) => TensorInfo;

export const convConfigs: KernelConfig[] = [
  plainConfig('Conv2D', dense2d),
  plainConfig('Conv3D', dense3d),
  plainConfig('DepthwiseConv2dNative', depthwise2d),
  fusedConv2DConfig,
  fusedConfig('FusedDepthwiseConv2D', depthwise2d),
];
