import { backend_util } from '@tensorflow/tfjs-core';
import type { PerAxis, Sliding } from '../../ops/index.js';

export interface WindowAttrs {
  strides: PerAxis;
  dilations?: PerAxis;
  pad: 'valid' | 'same' | number | backend_util.ExplicitPadding;
  dimRoundingMode?: 'floor' | 'round' | 'ceil';
  dataFormat?: string;
}

/**
 * tfjs-core's computeConv2DInfo is not used: with a numeric pad it takes the window's height for its
 * width too.
 */
export function slidingOf({
  strides,
  dilations,
  pad,
  dimRoundingMode,
  dataFormat,
}: WindowAttrs): Sliding {
  // Explicit padding lists the batch and the channels too.
  const spatial = Array.isArray(pad) ? pad.slice(isChannelsFirst(dataFormat) ? 2 : 1) : pad;
  return { strides, dilations, pad: spatial, rounding: dimRoundingMode };
}

export function isChannelsFirst(dataFormat: string | undefined): boolean {
  if (dataFormat === 'NCDHW' || dataFormat === 'NDHWC') return dataFormat === 'NCDHW';
  const format = (dataFormat ?? 'NHWC') as 'NHWC' | 'NCHW';
  return backend_util.convertConv2DDataFormat(format) === 'channelsFirst';
}
