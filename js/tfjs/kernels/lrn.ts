import type { KernelConfig, LRNAttrs, LRNGradInputs, LRNInputs } from '@tensorflow/tfjs-core';
import { lrn, lrnGradient } from '../../ops/index.js';
import { kernel } from './kernel.js';

export const lrnConfigs: KernelConfig[] = [
  kernel<LRNInputs, LRNAttrs>('LRN', (context, { x }, attrs) => lrn(context, x, attrs)),
  kernel<LRNGradInputs, LRNAttrs>('LRNGrad', lrnGradient),
];
