import { Op } from '../generated/ops.js';
import { mirrorPadParams, padParams, pushPadAxis } from '../generated/params.js';
import { valueBits } from '../runtime/bits.js';
import { check, checkPairs, type Pairs } from './checks.js';
import type { Context, Operand } from './context.js';
import { move } from './layout.js';
import { sameShape } from './shapes.js';

function padded(context: Context, op: Op, x: Operand, paddings: Pairs, extra: number[]) {
  checkPairs('paddings', paddings, x.shape.length);
  const shape = paddings.map(([before, after], axis) => before + x.shape[axis] + after);
  if (sameShape(shape, x.shape)) return x;
  const params: number[] = [];
  for (const [before] of paddings) pushPadAxis(params, before);
  return move(context, op, x, shape, params.concat(extra));
}

export function pad(context: Context, x: Operand, paddings: Pairs, value = 0): Operand {
  return padded(context, Op.pad, x, paddings, padParams(valueBits(value, x.dtype), 0));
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
