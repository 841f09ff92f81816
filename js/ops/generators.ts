import { Fn, Op } from '../generated/ops.js';
import { fillParams, rangeParams } from '../generated/params.js';
import { valueBits } from '../runtime/bits.js';
import { check, checkDtype, realTypes } from './checks.js';
import type { Context, DataType, Operand } from './context.js';
import { apply, cast, castReal } from './elementwise.js';
import { reshaped, sizeOf } from './shapes.js';

export function fill(context: Context, shape: number[], dtype: DataType, value: number): Operand {
  return context.run(Op.fill, [], { shape, dtype }, fillParams(valueBits(value, dtype)));
}

export function sequence(context: Context, length: number, dtype: DataType, start = 0, step = 1) {
  return context.run(Op.range, [], { shape: [length], dtype }, rangeParams(start, step));
}

/** For each index, a row of `depth` that is true there, and so all false if it is out of range. */
function oneHotMask(context: Context, indices: Operand, depth: number): Operand {
  const column = reshaped(indices, [...indices.shape, 1]);
  return apply(context, Fn.equalInt, [column, sequence(context, depth, 'int32')], 'bool');
}

/** Adds a last axis of `depth`. */
export function oneHot(
  context: Context,
  indices: Operand,
  depth: number,
  dtype: DataType,
  onValue = 1,
  offValue = 0,
): Operand {
  check(realTypes.includes(dtype), () => `${dtype} is not supported`);
  const mask = oneHotMask(context, castReal(context, indices, 'int32'), depth);
  if (onValue === 1 && Object.is(offValue, 0)) return cast(context, mask, dtype);
  const levels = [onValue, offValue].map((value) => fill(context, [], dtype, value));
  return apply(context, Fn.select, [mask, ...levels], dtype);
}

/** A tensor of the shape of x twice over, with x on its diagonal. */
export function diag(context: Context, x: Operand): Operand {
  checkDtype('x', x, realTypes);
  const size = sizeOf(x.shape);
  const diagonal = oneHotMask(context, sequence(context, size, 'int32'), size);
  const args = [diagonal, reshaped(x, [size]), fill(context, [], x.dtype, 0)];
  return reshaped(apply(context, Fn.select, args, x.dtype), [...x.shape, ...x.shape]);
}
