// Cases for the kernels that take indices.
import { runKernel, tf } from './backend.js';
import { checkRefusal } from './differential.js';

export const realTypes = ['float32', 'int32', 'bool'];

/** int32 data, by default a vector. */
export const intData = (values, shape = [values.length]) => ({ shape, dtype: 'int32', values });

export const ints = (values, shape) => tf.tensor(values, shape, 'int32');

/** Values of any kind: floats with NaN and infinities, integers too large for a float. */
export function anyValues(random, shape, dtype) {
  const range = dtype === 'int32' ? { low: -(2 ** 31), high: 2 ** 31 - 1 } : { special: 0.1 };
  return random.tensor(shape, dtype, range);
}

/** Coordinates inside `axes`, with a shape of `[...leading, axes.length]`. */
export function coordinates(random, leading, axes) {
  const shape = [...leading, axes.length];
  const draw = (index) => random.int(0, axes[index % axes.length] - 1);
  return intData(random.list(tf.util.sizeFromShape(shape), draw), shape);
}

/** Each case is `[kernel, () => inputs, attrs, cause]`. The message must name kernel and cause. */
export function checkKernelRefusals(cases) {
  for (const [name, inputs, attrs, cause] of cases) {
    const message = new RegExp(`^${name}: .*${cause.source}`, 's');
    checkRefusal(() => runKernel(name, inputs(), attrs), message);
  }
}
