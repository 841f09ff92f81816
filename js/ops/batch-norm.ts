import { Fn } from '../generated/ops.js';
import { floatBits } from '../runtime/bits.js';
import { check } from './checks.js';
import type { Context, Operand } from './context.js';
import { apply, asFloat, cast } from './elementwise.js';
import { reshaped, sizeOf } from './shapes.js';

/** Each broadcasts to x. */
export interface Statistics {
  mean: Operand;
  variance: Operand;
  scale?: Operand;
  offset?: Operand;
}

/** The factor is computed on the small statistics. The rest can be an epilogue of what made x. */
export function batchNorm(
  context: Context,
  x: Operand,
  { mean, variance, scale, offset }: Statistics,
  varianceEpsilon: number,
): Operand {
  const call = (fn: Fn, args: Operand[], constants?: number[]) =>
    apply(
      context,
      fn,
      args.map((arg) => asFloat(context, arg)),
      'float32',
      constants,
    );
  const epsilon = [floatBits(varianceEpsilon)];
  const factor = scale
    ? call(Fn.divideByDeviation, [scale, variance], epsilon)
    : call(Fn.rsqrt, [call(Fn.shift, [variance], epsilon)]);
  const y = offset
    ? call(Fn.normalize, [x, mean, factor, offset])
    : call(Fn.multiply, [call(Fn.subtract, [x, mean]), factor]);
  check(
    sizeOf(y.shape) === sizeOf(x.shape),
    () => `the mean, variance, scale and offset must broadcast to x, which is [${x.shape}]`,
  );
  return reshaped(cast(context, y, x.dtype), x.shape);
}
