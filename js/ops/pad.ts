import { Op } from '../generated/ops.js';
import { mirrorPadParams, padParams, pushPadAxis } from '../generated/params.js';
import { valueBits } from '../runtime/bits.js';
import { check, checkPairs, type Pairs } from './checks.js';
import type { Context, Operand } from './context.js';
import { move, slice } from './layout.js';
import { sameShape } from './shapes.js';

function padded(context: Context, op: Op, x: Operand, paddings: Pairs, extra: number[]) {
  checkPairs('paddings', paddings, x.shape.length);
  const shape = paddings.map(([before, after], axis) => before + x.shape[axis] + after);
  if (sameShape(shape, x.shape)) return x;
  const params: number[] = [];
  for (const [before] of paddings) pushPadAxis(params, before);
  return move(context, op, x, shape, params.concat(extra));
}

const isCrop = (pair: readonly number[]) => pair?.[0] < 0 || pair?.[1] < 0;

/** What is left of x, and the padding that remains, once negative padding has cropped it. */
function cropped(context: Context, x: Operand, paddings: Pairs): [Operand, Pairs] {
  const amounts = paddings.map((pair) => Array.from(pair ?? [], Math.abs));
  checkPairs('paddings', amounts, x.shape.length);
  const begin: number[] = [];
  const size: number[] = [];
  const remaining = paddings.map(([before, after], axis) => {
    const length = x.shape[axis];
    const total = before + length + after;
    check(
      total >= 0,
      () => `paddings [${before},${after}] crop more than the ${length} of axis ${axis}`,
    );
    size[axis] = Math.max(0, length + Math.min(before, 0) + Math.min(after, 0));
    begin[axis] = size[axis] > 0 ? Math.max(-before, 0) : 0;
    const ahead = size[axis] > 0 ? Math.max(before, 0) : 0;
    return [ahead, total - size[axis] - ahead];
  });
  return [slice(context, x, begin, size), remaining];
}

/** Negative padding crops. */
export function pad(context: Context, x: Operand, paddings: Pairs, value = 0): Operand {
  const crops = Array.isArray(paddings) && paddings.some(isCrop);
  const [kept, pairs] = crops ? cropped(context, x, paddings) : [x, paddings];
  return padded(context, Op.pad, kept, pairs, padParams(valueBits(value, x.dtype), 0));
}

/** 'symmetric' repeats the element at the edge, and 'reflect' skips it. */
export function mirrorPad(
  context: Context,
  x: Operand,
  paddings: Pairs,
  mode: 'reflect' | 'symmetric',
): Operand {
  check(
    mode === 'reflect' || mode === 'symmetric',
    () => `mode must be 'reflect' or 'symmetric', but is ${mode}`,
  );
  return padded(context, Op.mirrorPad, x, paddings, mirrorPadParams(mode === 'reflect'));
}
