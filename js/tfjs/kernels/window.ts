import { backend_util } from '@tensorflow/tfjs-core';
import { pushWindowParams } from '../../generated/params.js';
import { check } from './kernel.js';

type Padding = 'valid' | 'same' | number | backend_util.ExplicitPadding;
type RoundingMode = 'floor' | 'round' | 'ceil';
type PerAxis = number | readonly number[];

export interface WindowAttrs {
  size: PerAxis;
  strides: PerAxis;
  dilations?: PerAxis;
  pad: Padding;
  dimRoundingMode?: RoundingMode;
  /** Where explicit padding lists the spatial axes. */
  channelsFirst?: boolean;
}

interface Window {
  /** The spatial dimensions of the output. */
  outShape: number[];
  /** The WindowParams of each spatial axis. */
  params: number[];
}

function positiveAt(name: string, values: PerAxis, axis: number): number {
  const value = typeof values === 'number' ? values : values?.[axis];
  check(Number.isInteger(value) && value > 0, () => `${name} must be positive, but is [${values}]`);
  return value;
}

function fixedPadding({ pad, channelsFirst }: WindowAttrs, axis: number): readonly number[] {
  if (pad === 'valid') return [0, 0];
  const pair = typeof pad === 'number' ? [pad, pad] : pad?.[axis + (channelsFirst ? 2 : 1)];
  check(
    Array.isArray(pair) && pair.length === 2 && pair.every(Number.isInteger),
    () => `pad must be 'same', 'valid', an integer or pairs of integers, but is ${pad}`,
  );
  return pair;
}

/**
 * The geometry of a window over the spatial dimensions `inShape`. tfjs-core's computeConv2DInfo
 * is not used: with a numeric pad it takes the window's height for its width too.
 */
export function slideWindow(inShape: readonly number[], attrs: WindowAttrs): Window {
  const { pad, dimRoundingMode } = attrs;
  check(
    dimRoundingMode == null || ['floor', 'round', 'ceil'].includes(dimRoundingMode),
    () => `unknown dimRoundingMode ${dimRoundingMode}`,
  );
  const window: Window = { outShape: [], params: [] };
  inShape.forEach((length, axis) => {
    const size = positiveAt('the window size', attrs.size, axis);
    const stride = positiveAt('strides', attrs.strides, axis);
    const dilation = positiveAt('dilations', attrs.dilations ?? 1, axis);
    const span = (size - 1) * dilation + 1;
    let out: number;
    let before: number;
    if (pad === 'same') {
      out = Math.ceil(length / stride);
      before = Math.floor(Math.max(0, (out - 1) * stride + span - length) / 2);
    } else {
      const pair = fixedPadding(attrs, axis);
      before = pair[0];
      const steps = (length + before + pair[1] - span) / stride + 1;
      out = Math[pad === 'valid' ? 'floor' : (dimRoundingMode ?? 'trunc')](steps);
      // In three dimensions tfjs-core defines a window that does not fit to give an empty output.
      if (inShape.length === 3 && steps < 1) out = 0;
    }
    check(out >= 0, () => `a window of ${span} does not fit an input of ${length}`);
    check(
      Math.max(span, stride, dilation, Math.abs(before)) < 2 ** 31,
      () => 'the window, stride, dilation or padding is too large for 32-bit positions',
    );
    window.outShape.push(out + 0);
    pushWindowParams(window.params, size, stride, dilation, before);
  });
  return window;
}

export function isChannelsFirst(dataFormat: string | undefined): boolean {
  if (dataFormat === 'NCDHW' || dataFormat === 'NDHWC') return dataFormat === 'NCDHW';
  const format = (dataFormat ?? 'NHWC') as 'NHWC' | 'NCHW';
  return backend_util.convertConv2DDataFormat(format) === 'channelsFirst';
}
