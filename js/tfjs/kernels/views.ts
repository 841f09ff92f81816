// Kernels that share their input's data, and so record no op.
import {
  type ExpandDimsAttrs,
  type ExpandDimsInputs,
  type KernelConfig,
  type ReshapeAttrs,
  type UnaryInputs,
  util,
} from '@tensorflow/tfjs-core';
import { check, reshaped } from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import { kernel } from './kernel.js';

export const viewConfigs: KernelConfig[] = [
  kernel<UnaryInputs>('Identity', (_, { x }) => x),

  kernel<UnaryInputs, ReshapeAttrs>('Reshape', (_, { x }, attrs) => {
    const size = util.sizeFromShape(x.shape);
    const shape = util.inferFromImplicitShape(attrs.shape, size);
    check(checkedSize(shape) === size, () => `[${x.shape}] and [${shape}] differ in size`);
    return reshaped(x, shape);
  }),

  kernel<ExpandDimsInputs, ExpandDimsAttrs>('ExpandDims', (_, { input }, { dim }) => {
    const rank = input.shape.length;
    const axis = dim < 0 ? dim + rank + 1 : dim;
    check(
      Number.isInteger(axis) && axis >= 0 && axis <= rank,
      () => `axis ${dim} must be in the interval [${-rank - 1}, ${rank}]`,
    );
    return reshaped(input, [...input.shape.slice(0, axis), 1, ...input.shape.slice(axis)]);
  }),
];
