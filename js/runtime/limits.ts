import type { DataType } from './tensor.js';

const maxElements = 2 ** 31 - 1;
/** Strings live in JavaScript's heap, where running out of memory ends the process. */
const maxStrings = 2 ** 25;

/** Returns the number of elements, or throws if no tensor can have this shape. */
export function checkedSize(shape: readonly number[], dtype?: DataType): number {
  let extent = 1;
  let size = 1;
  // Shapes come in all of V8's kinds of array, which makes for-of slow.
  for (let axis = 0; axis < shape.length; axis++) {
    const dimension = shape[axis];
    if (!Number.isInteger(dimension) || dimension < 0) {
      throw new Error(`[${shape}] is not a valid shape`);
    }
    extent *= dimension || 1;
    size *= dimension;
  }
  if (extent > maxElements) {
    throw new Error(`the shape [${shape}] is too large: the limit is ${maxElements} elements`);
  }
  if (dtype === 'string' && size > maxStrings) {
    throw new Error(`the shape [${shape}] is too large: the limit is ${maxStrings} strings`);
  }
  return size;
}
