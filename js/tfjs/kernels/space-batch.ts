import {
  BatchToSpaceND,
  type BatchToSpaceNDAttrs,
  type BatchToSpaceNDInputs,
  type KernelConfig,
  SpaceToBatchND,
  type SpaceToBatchNDAttrs,
  type SpaceToBatchNDInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { pushBlockAxis, pushPadAxis } from '../../generated/params.js';
import type { BackendWasm } from '../backend.js';
import { checkCounts, checkPairs } from './axes.js';
import { check, kernel, type TensorInfo } from './kernel.js';
import { move } from './strings-layout.js';

/** Checks the blocks and their paddings or crops, and returns the op's parameters. */
function blockParams(x: TensorInfo, blockShape: number[], name: string, pairs: number[][]) {
  checkCounts('blockShape', blockShape, blockShape?.length, 1);
  check(
    blockShape.length < x.shape.length,
    () => `blockShape [${blockShape}] needs an input of rank above ${blockShape.length}`,
  );
  checkPairs(name, pairs, blockShape.length);
  const params: number[] = [];
  for (const size of blockShape) pushBlockAxis(params, size);
  for (const [before] of pairs) pushPadAxis(params, before);
  return params;
}

const spaceToBatchNDConfig = kernel<SpaceToBatchNDInputs, SpaceToBatchNDAttrs>(
  SpaceToBatchND,
  (context, { x }, { blockShape, paddings }) => {
    const params = blockParams(x, blockShape, 'paddings', paddings);
    const shape = [...x.shape];
    shape[0] *= util.sizeFromShape(blockShape);
    blockShape.forEach((block, index) => {
      const padded = paddings[index][0] + x.shape[index + 1] + paddings[index][1];
      check(padded % block === 0, () => `the padded size ${padded} is no multiple of ${block}`);
      shape[index + 1] = padded / block;
    });
    return move(context, Op.spaceToBatch, x, shape, params);
  },
);

export const batchToSpaceNDConfig = kernel<BatchToSpaceNDInputs, BatchToSpaceNDAttrs>(
  BatchToSpaceND,
  (context, { x }, { blockShape, crops }) => {
    const params = blockParams(x, blockShape, 'crops', crops);
    const shape = [...x.shape];
    const cells = util.sizeFromShape(blockShape);
    check(shape[0] % cells === 0, () => `the batch of ${shape[0]} is no multiple of ${cells}`);
    shape[0] /= cells;
    blockShape.forEach((block, index) => {
      const whole = x.shape[index + 1] * block;
      shape[index + 1] = whole - crops[index][0] - crops[index][1];
      check(shape[index + 1] >= 0, () => `the crops [${crops[index]}] exceed the size ${whole}`);
    });
    return move(context, Op.batchToSpace, x, shape, params);
  },
);

export const batchToSpaceND = batchToSpaceNDConfig.kernelFunc as unknown as (args: {
  inputs: BatchToSpaceNDInputs;
  attrs: BatchToSpaceNDAttrs;
  backend: BackendWasm;
}) => TensorInfo;

export const spaceBatchConfigs: KernelConfig[] = [spaceToBatchNDConfig, batchToSpaceNDConfig];
