import type {
  BatchToSpaceNDAttrs,
  BatchToSpaceNDInputs,
  KernelConfig,
  SpaceToBatchNDAttrs,
  SpaceToBatchNDInputs,
} from '@tensorflow/tfjs-core';
import { batchToSpace, spaceToBatch } from '../../ops/index.js';
import type { BackendWasm } from '../backend.js';
import { kernel, type TensorInfo } from './kernel.js';

const spaceToBatchNDConfig = kernel<SpaceToBatchNDInputs, SpaceToBatchNDAttrs>(
  'SpaceToBatchND',
  (context, { x }, { blockShape, paddings }) => spaceToBatch(context, x, blockShape, paddings),
);

export const batchToSpaceNDConfig = kernel<BatchToSpaceNDInputs, BatchToSpaceNDAttrs>(
  'BatchToSpaceND',
  (context, { x }, { blockShape, crops }) => batchToSpace(context, x, blockShape, crops),
);

export const batchToSpaceND = batchToSpaceNDConfig.kernelFunc as unknown as (args: {
  inputs: BatchToSpaceNDInputs;
  attrs: BatchToSpaceNDAttrs;
  backend: BackendWasm;
}) => TensorInfo;

export const spaceBatchConfigs: KernelConfig[] = [spaceToBatchNDConfig, batchToSpaceNDConfig];
