import {
  backend_util,
  type GatherNdInputs,
  type GatherV2Attrs,
  type GatherV2Inputs,
  type KernelConfig,
  type ScatterNdAttrs,
  type ScatterNdInputs,
  type SparseToDenseAttrs,
  type SparseToDenseInputs,
  type Tensor,
  type TensorScatterUpdateInputs,
  util,
} from '@tensorflow/tfjs-core';
import { axisIndex, check, gather, gatherNd, scatterAdd, scatterUpdate } from '../../ops/index.js';
import { kernel } from './kernel.js';

export const indexingConfigs: KernelConfig[] = [
  kernel<GatherV2Inputs, GatherV2Attrs>('GatherV2', (context, { x, indices }, attrs) => {
    const axis = axisIndex(Number(attrs.axis ?? 0), x.shape.length);
    const given = attrs.batchDims ?? 0;
    check(Number.isInteger(given), () => `batchDims must be an integer, but is ${given}`);
    backend_util.segment_util.collectGatherOpShapeInfo(x as Tensor, indices as Tensor, axis, given);
    const batchDims = given < 0 ? given + indices.shape.length : given;
    return gather(context, x, indices, axis, batchDims);
  }),

  kernel<GatherNdInputs>('GatherNd', (context, { params, indices }) => {
    backend_util.prepareAndValidate(params, indices);
    return gatherNd(context, params, indices);
  }),

  kernel<ScatterNdInputs, ScatterNdAttrs>(
    'ScatterNd',
    (context, { indices, updates }, { shape }) => {
      check(updates.shape.length > 0, () => 'updates must not be a scalar');
      return scatterAdd(context, indices, updates, shape);
    },
  ),

  kernel<TensorScatterUpdateInputs>(
    'TensorScatterUpdate',
    (context, { tensor, indices, updates }) => scatterUpdate(context, tensor, indices, updates),
  ),

  kernel<SparseToDenseInputs, SparseToDenseAttrs>('SparseToDense', (context, inputs, attrs) => {
    const { sparseIndices, sparseValues, defaultValue } = inputs;
    check(util.sizeFromShape(defaultValue.shape) === 1, () => 'defaultValue must be a scalar');
    return scatterUpdate(context, defaultValue, sparseIndices, sparseValues, attrs.outputShape);
  }),
];
