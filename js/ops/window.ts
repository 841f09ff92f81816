// The windows of convolutions and pools. Images have their channels last.

import type { Op } from '../generated/ops.js';
import { pushWindowParams } from '../generated/params.js';
import { check, type Pairs } from './checks.js';
import type { Context, Operand } from './context.js';
import { reshaped } from './shapes.js';

export type PerAxis = number | readonly number[];

/** How a window moves along each spatial axis. */
export interface Sliding {
  strides: PerAxis;
  dilations?: PerAxis;
  /** 'same' puts an odd cell of padding after the input. */
  pad: 'valid' | 'same' | number | Pairs;
  /** Of the output's size, when the padding is given in numbers. The default truncates. */
  rounding?: 'floor' | 'round' | 'ceil';
}

export interface Geometry {
  /** Of the output. */
  shape: number[];
  /** The WindowParams of each spatial axis of the image that `asImage` gives. */
  params: number[];
}

function positiveAt(name: string, values: PerAxis, axis: number): number {
  const value = typeof values === 'number' ? values : values?.[axis];
  check(Number.isInteger(value) && value > 0, () => `${name} must be positive, but is [${values}]`);
  return value;
}

function fixedPadding({ pad }: Sliding, axis: number): readonly number[] {
  if (pad === 'valid') return [0, 0];
  const pair = typeof pad === 'number' ? [pad, pad] : pad?.[axis];
  check(
    Array.isArray(pair) && pair.length === 2 && pair.every(Number.isInteger),
    () => `pad must be 'same', 'valid', an integer or pairs of integers, but is ${pad}`,
  );
  return pair;
}

/** Slides a window of `sizes` over an image [batch, spatial..., channels]. The channels stay. */
export function slideWindow(image: readonly number[], sizes: PerAxis, sliding: Sliding): Geometry {
  const { pad, rounding } = sliding;
  const axes = image.length - 2;
  check(axes >= 1 && axes <= 3, () => `the input must have rank 3, 4 or 5, but is [${image}]`);
  check(
    rounding == null || ['floor', 'round', 'ceil'].includes(rounding),
    () => `unknown rounding mode ${rounding}`,
  );
  const shape = [image[0]];
  const params: number[] = [];
  if (axes === 1) pushWindowParams(params, 1, 1, 1, 0);
  for (let axis = 0; axis < axes; axis++) {
    const length = image[axis + 1];
    const size = positiveAt('the window size', sizes, axis);
    const stride = positiveAt('strides', sliding.strides, axis);
    const dilation = positiveAt('dilations', sliding.dilations ?? 1, axis);
    const span = (size - 1) * dilation + 1;
    let out: number;
    let before: number;
    if (pad === 'same') {
      out = Math.ceil(length / stride);
      const total = Math.max(0, (out - 1) * stride + span - length);
      before = Math.floor(total / 2);
    } else {
      const pair = fixedPadding(sliding, axis);
      before = pair[0];
      const steps = (length + before + pair[1] - span) / stride + 1;
      out = Math[pad === 'valid' ? 'floor' : (rounding ?? 'trunc')](steps);
      // In three dimensions, a window that does not fit gives an empty output.
      if (axes === 3 && steps < 1) out = 0;
    }
    check(out >= 0, () => `a window of ${span} does not fit an input of ${length}`);
    check(
      Math.max(span, stride, dilation, Math.abs(before)) < 2 ** 31,
      () => 'the window, stride, dilation or padding is too large for 32-bit positions',
    );
    shape.push(out + 0);
    pushWindowParams(params, size, stride, dilation, before);
  }
  shape.push(image[axes + 1]);
  return { shape, params };
}

/** The C kernels take two or three spatial axes, so a sequence is an image that is one cell high. */
export const imageShape = (shape: number[]) =>
  shape.length === 3 ? [shape[0], 1, shape[1], shape[2]] : shape;

export const asImage = (x: Operand) =>
  x.shape.length === 3 ? reshaped(x, imageShape(x.shape)) : x;

/** Records an op whose output is an image or a sequence. */
export function runWindowed(
  context: Context,
  op: Op,
  inputs: Operand[],
  { shape, params }: Geometry,
): Operand {
  const y = context.run(op, inputs, { shape: imageShape(shape), dtype: inputs[0].dtype }, params);
  return shape.length === 3 ? reshaped(y, shape) : y;
}

/** Whether each output pixel sees just the input pixel in its own place. */
export function isPointwise({ shape: from }: Operand, { shape, params }: Geometry): boolean {
  // Each axis has a size, a stride and a dilation of 1, and then no padding.
  return (
    params.every((value, index) => value === (index % 4 === 3 ? 0 : 1)) &&
    from.every((size, axis) => axis === from.length - 1 || size === shape[axis])
  );
}
