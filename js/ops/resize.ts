// Images are [batch, height, width, channels].

import { Op } from '../generated/ops.js';
import { resizeParams } from '../generated/params.js';
import { check, checkCounts, checkRank } from './checks.js';
import type { Context, Operand } from './context.js';
import { asFloat, asNumber, cast } from './elementwise.js';

export interface ResizeSettings {
  /** Otherwise the nearest pixel is taken, and the dtype stays. */
  isBilinear: boolean;
  alignCorners?: boolean;
  halfPixelCenters?: boolean;
}

export function resize(
  context: Context,
  images: Operand,
  size: readonly number[],
  { isBilinear, alignCorners, halfPixelCenters }: ResizeSettings,
): Operand {
  checkRank('images', images, 4);
  checkCounts('size', size, 2);
  const x = asNumber(context, images);
  const shape = [x.shape[0], ...size, x.shape[3]];
  const params = resizeParams(isBilinear, alignCorners, halfPixelCenters);
  const resized = context.run(
    Op.resize,
    [x],
    { shape, dtype: isBilinear ? 'float32' : x.dtype },
    params,
  );
  return isBilinear ? resized : cast(context, resized, images.dtype);
}

/** Only the shape of the images matters. */
export function resizeGradient(
  context: Context,
  dy: Operand,
  images: Operand,
  { isBilinear, alignCorners, halfPixelCenters }: ResizeSettings,
): Operand {
  checkRank('images', images, 4);
  checkRank('dy', dy, 4);
  check(
    dy.shape[0] === images.shape[0] && dy.shape[3] === images.shape[3],
    () => `dy [${dy.shape}] must have the batch and channels of the images [${images.shape}]`,
  );
  const params = resizeParams(isBilinear, alignCorners, halfPixelCenters);
  const output = { shape: images.shape, dtype: 'float32' } as const;
  return context.run(Op.resizeGradient, [asFloat(context, dy)], output, params);
}
