// Grey-scale dilation is max pooling with a filter added to each window.
import type { Dilation2DAttrs, KernelConfig } from '@tensorflow/tfjs-core';
import { IndexOrigin } from '../../generated/params.js';
import {
  argmaxPool,
  cast,
  castReal,
  check,
  checkRank,
  checkShape,
  isWhole,
  reshaped,
  routeGradient,
  sum,
} from '../../ops/index.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';
import { poolingOf } from './pool.js';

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
  const [image, added] = [castReal(context, x, dtype), castReal(context, filter, dtype)];
  const [maxima, indices] = argmaxPool(context, image, pooling, origin, { filter: added });
  return { pooling, maxima, indices };
}

export const dilationConfigs: KernelConfig[] = [
  kernel<Inputs, Dilation2DAttrs>('Dilation2D', (context, inputs, attrs) =>
    cast(context, dilate(context, inputs, attrs, IndexOrigin.image).maxima, inputs.x.dtype),
  ),

  kernel<Inputs, Dilation2DAttrs>('Dilation2DBackpropInput', (context, inputs, attrs) => {
    const { pooling, indices } = dilate(context, inputs, attrs, IndexOrigin.image);
    checkShape('dy', inputs.dy, pooling.shape);
    return cast(
      context,
      routeGradient(context, inputs.dy, indices, inputs.x.shape),
      inputs.x.dtype,
    );
  }),

  kernel<Inputs, Dilation2DAttrs>('Dilation2DBackpropFilter', (context, inputs, attrs) => {
    const { pooling, indices } = dilate(context, inputs, attrs, IndexOrigin.filter);
    checkShape('dy', inputs.dy, pooling.shape);
    const [batch, height, ...row] = pooling.shape;
    // Each output row gets a gradient of its own, which keeps the running sums short.
    const dy = reshaped(inputs.dy, [batch * height, ...row]);
    const shape = [batch * height, ...inputs.filter.shape];
    const byRow = routeGradient(context, dy, indices, shape);
    return cast(context, sum(context, byRow, 0), inputs.filter.dtype);
  }),
];
