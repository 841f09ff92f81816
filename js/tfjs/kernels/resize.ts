import type {
  KernelConfig,
  ResizeBilinearAttrs,
  ResizeBilinearGradInputs,
  ResizeBilinearInputs,
} from '@tensorflow/tfjs-core';
import * as ops from '../../ops/index.js';
import { kernel } from './kernel.js';

function resize(name: string, isBilinear: boolean): KernelConfig {
  return kernel<ResizeBilinearInputs, ResizeBilinearAttrs>(
    name,
    (context, { images }, { size, alignCorners, halfPixelCenters }) =>
      ops.resize(context, images, size, { isBilinear, alignCorners, halfPixelCenters }),
  );
}

function resizeGradient(name: string, isBilinear: boolean): KernelConfig {
  return kernel<ResizeBilinearGradInputs, ResizeBilinearAttrs>(
    name,
    (context, { images, dy }, { alignCorners, halfPixelCenters }) =>
      ops.resizeGradient(context, dy, images, { isBilinear, alignCorners, halfPixelCenters }),
  );
}

export const resizeConfigs: KernelConfig[] = [
  resize('ResizeBilinear', true),
  resize('ResizeNearestNeighbor', false),
  resizeGradient('ResizeBilinearGrad', true),
  resizeGradient('ResizeNearestNeighborGrad', false),
];
