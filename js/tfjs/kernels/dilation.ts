// Grey-scale dilation is max pooling with a filter added to each window.
import {
  Dilation2D,
  type Dilation2DAttrs,
  Dilation2DBackpropFilter,
  Dilation2DBackpropInput,
  type KernelConfig,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { IndexOrigin } from '../../generated/params.js';
import { cast, castReal, isWhole } from './elementwise.js';
import { type Context, check, checkRank, kernel, reshaped, type TensorInfo } from './kernel.js';
import { argmaxPool, pooledGradient, poolingOf } from './pool.js';
import { sum } from './reduce.js';

interface Inputs {
  x: TensorInfo;
  filter: TensorInfo;
  /** For the gradients alone. */
  dy: TensorInfo;
}

function dilate(
  context: Context,
  { x, filter }: Inputs,
  attrs: Dilation2DAttrs,
  origin: IndexOrigin,
) {
  checkRank('the filter', filter, 3);
  const pooling = poolingOf(x, 4, { ...attrs, filterSize: filter.shape });
  check(
    filter.shape[2] === x.shape[3],
    () => `the filter has ${filter.shape[2]} channels, but the input has ${x.shape[3]}`,
  );
  const dtype = isWhole(x) && isWhole(filter) ? 'int32' : 'float32';
  const inputs = [castReal(context, x, dtype), castReal(context, filter, dtype)];
  const [maxima, indices] = argmaxPool(context, inputs, pooling, origin);
  return { pooling, maxima, indices };
}

export const dilationConfigs: KernelConfig[] = [
  kernel<Inputs, Dilation2DAttrs>(Dilation2D, (context, inputs, attrs) =>
    cast(context, dilate(context, inputs, attrs, IndexOrigin.image).maxima, inputs.x.dtype),
  ),

  kernel<Inputs, Dilation2DAttrs>(Dilation2DBackpropInput, (context, inputs, attrs) => {
    const { pooling, indices } = dilate(context, inputs, attrs, IndexOrigin.image);
    const dy = pooledGradient(context, inputs.dy, pooling);
    const { shape, dtype } = inputs.x;
    const dx = context.run(Op.routeGradient, [dy, indices], { shape, dtype: 'float32' });
    return cast(context, dx, dtype);
  }),

  kernel<Inputs, Dilation2DAttrs>(Dilation2DBackpropFilter, (context, inputs, attrs) => {
    const { pooling, indices } = dilate(context, inputs, attrs, IndexOrigin.filter);
    const [batch, height, ...row] = pooling.shape;
    // Each output row gets a gradient of its own, which keeps the running sums short.
    const dy = reshaped(pooledGradient(context, inputs.dy, pooling), [batch * height, ...row]);
    const shape = [batch * height, ...inputs.filter.shape];
    const byRow = context.run(Op.routeGradient, [dy, indices], { shape, dtype: 'float32' });
    return cast(context, sum(context, byRow, 0), inputs.filter.dtype);
  }),
];
