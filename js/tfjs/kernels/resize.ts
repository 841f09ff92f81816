import {
  type KernelConfig,
  ResizeBilinear,
  type ResizeBilinearAttrs,
  ResizeBilinearGrad,
  type ResizeBilinearGradInputs,
  type ResizeBilinearInputs,
  ResizeNearestNeighbor,
  ResizeNearestNeighborGrad,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { resizeParams } from '../../generated/params.js';
import { checkCounts } from './axes.js';
import { asFloat, asNumber, cast } from './elementwise.js';
import { check, checkRank, kernel } from './kernel.js';

function resize(name: string, isBilinear: boolean): KernelConfig {
  return kernel<ResizeBilinearInputs, ResizeBilinearAttrs>(name, (context, { images }, attrs) => {
    checkRank('images', images, 4);
    checkCounts('size', attrs.size, 2);
    const x = (isBilinear ? asFloat : asNumber)(context, images);
    const shape = [x.shape[0], ...attrs.size, x.shape[3]];
    const params = resizeParams(isBilinear, attrs.alignCorners, attrs.halfPixelCenters);
    const resized = context.run(Op.resize, [x], { shape, dtype: x.dtype }, params);
    return isBilinear ? resized : cast(context, resized, images.dtype);
  });
}

function resizeGradient(name: string, isBilinear: boolean): KernelConfig {
  return kernel<ResizeBilinearGradInputs, ResizeBilinearAttrs>(name, (context, inputs, attrs) => {
    const { images, dy } = inputs;
    checkRank('images', images, 4);
    checkRank('dy', dy, 4);
    check(
      dy.shape[0] === images.shape[0] && dy.shape[3] === images.shape[3],
      () => `dy [${dy.shape}] must have the batch and channels of the images [${images.shape}]`,
    );
    // The cpu backend ignores halfPixelCenters in a gradient, and training must match it.
    const params = resizeParams(isBilinear, attrs.alignCorners, false);
    const output = { shape: images.shape, dtype: 'float32' } as const;
    return context.run(Op.resizeGradient, [asFloat(context, dy)], output, params);
  });
}

export const resizeConfigs: KernelConfig[] = [
  resize(ResizeBilinear, true),
  resize(ResizeNearestNeighbor, false),
  resizeGradient(ResizeBilinearGrad, true),
  resizeGradient(ResizeNearestNeighborGrad, false),
];
