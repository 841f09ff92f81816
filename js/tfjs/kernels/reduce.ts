import type {
  ArgMaxAttrs,
  CumsumAttrs,
  KernelConfig,
  MaxAttrs,
  SoftmaxAttrs,
  SoftmaxInputs,
  SumAttrs,
  UnaryInputs,
} from '@tensorflow/tfjs-core';
import * as ops from '../../ops/index.js';
import {
  all,
  any,
  argReduce,
  axisIndex,
  check,
  keptShape,
  max,
  mean,
  min,
  product,
  type Reducer,
  reshaped,
  softmax,
  sum,
} from '../../ops/index.js';
import { kernel } from './kernel.js';

function reduction(name: string, reducer: Reducer): KernelConfig {
  return kernel<UnaryInputs, SumAttrs & MaxAttrs>(name, (context, { x }, attrs) => {
    const axes = attrs.reductionIndices ?? attrs.axis;
    const result = reducer(context, x, axes);
    return attrs.keepDims ? reshaped(result, keptShape(x.shape, axes)) : result;
  });
}

function argReduction(name: string, wantsLeast: boolean): KernelConfig {
  return kernel<UnaryInputs, ArgMaxAttrs>(name, (context, { x }, attrs) => {
    const axes = [attrs.axis ?? 0].flat();
    check(axes.length === 1, () => `there must be one axis, but there are [${axes}]`);
    return argReduce(context, x, axes[0], wantsLeast);
  });
}

function scan(name: string, multiplies: boolean): KernelConfig {
  return kernel<UnaryInputs, CumsumAttrs>(name, (context, { x }, { axis, exclusive, reverse }) =>
    ops.scan(context, x, axis ?? 0, { multiplies, exclusive, reverse }),
  );
}

export const reduceConfigs: KernelConfig[] = [
  reduction('Sum', sum),
  reduction('Mean', mean),
  reduction('Prod', product),
  reduction('Max', max),
  reduction('Min', min),
  reduction('All', all),
  reduction('Any', any),
  argReduction('ArgMax', false),
  argReduction('ArgMin', true),
  scan('Cumsum', false),
  scan('Cumprod', true),

  kernel<SoftmaxInputs, SoftmaxAttrs>('Softmax', (context, { logits }, { dim = -1 }) => {
    const rank = logits.shape.length;
    check(axisIndex(dim, rank) === rank - 1, () => `dim must be the last axis, but is ${dim}`);
    return softmax(context, logits);
  }),
];
