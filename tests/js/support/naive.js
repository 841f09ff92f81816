// Pieces of naive references, which work on plain `{ shape, dtype, values }` data.
import { sizeOf } from './random.js';

/** Every coordinate of a shape, in row-major order. */
export function coordinates(shape) {
  return Array.from({ length: sizeOf(shape) }, (_, index) => {
    const position = [];
    for (let axis = shape.length - 1, rest = index; axis >= 0; axis--) {
      position[axis] = rest % shape[axis];
      rest = Math.floor(rest / shape[axis]);
    }
    return position;
  });
}

export const flatIndex = (shape, position) =>
  position.reduce((index, at, axis) => index * shape[axis] + at, 0);

export const isInside = (shape, position) =>
  position.every((at, axis) => at >= 0 && at < shape[axis]);

/** The element at a position, as a list: complex64 has two values. */
export function elementAt({ shape, dtype, values }, position) {
  const index = flatIndex(shape, position);
  return dtype === 'complex64' ? values.slice(2 * index, 2 * index + 2) : [values[index]];
}

/** Each output element is that of x at `sourceOf(position)`, or `outside` if there is none. */
export function rearranged(x, shape, sourceOf, outside = x.dtype === 'string' ? '' : 0) {
  const filler = x.dtype === 'complex64' ? [outside, 0] : [outside];
  const values = coordinates(shape).flatMap((position) => {
    const source = sourceOf(position);
    return isInside(x.shape, source) ? elementAt(x, source) : filler;
  });
  return { shape, dtype: x.dtype, values };
}
