// Local response normalization: y = x * norm^-beta, where norm = bias + alpha * (nearby x²).

import { Fn, Op } from '../generated/ops.js';
import { neighbourSumParams } from '../generated/params.js';
import { checkCount, checkRank, checkShape } from './checks.js';
import type { Context, Operand } from './context.js';
import { apply, asFloat, cast } from './elementwise.js';

export interface LrnSettings {
  depthRadius: number;
  bias: number;
  alpha: number;
  beta: number;
}

/** The steps of both ops, on float32 tensors of the shape of `x`. */
function normalizer(context: Context, x: Operand, { depthRadius, bias, alpha, beta }: LrnSettings) {
  checkRank('x', x, 4);
  checkCount('depthRadius', depthRadius);
  const radius = Math.min(depthRadius, x.shape[3]);
  const operand = (value: Operand | number) =>
    typeof value === 'number' ? context.upload([value], [], 'float32') : value;
  const call = (fn: Fn, ...args: (Operand | number)[]) =>
    apply(context, fn, args.map(operand), 'float32');
  const sumNearby = (terms: Operand) =>
    context.run(Op.neighbourSum, [terms], terms, neighbourSumParams(radius));
  const norm = call(Fn.multiplyAdd, sumNearby(call(Fn.square, x)), alpha, bias);
  const scale = beta === 0.5 ? call(Fn.rsqrt, norm) : call(Fn.pow, norm, -beta);
  return { call, sumNearby, norm, scale };
}

export function lrn(context: Context, input: Operand, settings: LrnSettings): Operand {
  const x = asFloat(context, input);
  const { call, scale } = normalizer(context, x, settings);
  return cast(context, call(Fn.multiply, x, scale), input.dtype);
}

export function lrnGradient(
  context: Context,
  inputs: Record<'x' | 'y' | 'dy', Operand>,
  settings: LrnSettings,
): Operand {
  const [x, y, dy] = [inputs.x, inputs.y, inputs.dy].map((tensor) => asFloat(context, tensor));
  checkShape('y', y, x.shape);
  checkShape('dy', dy, x.shape);
  const { call, sumNearby, norm, scale } = normalizer(context, x, settings);
  const nearby = sumNearby(call(Fn.divide, call(Fn.multiply, y, dy), norm));
  const slope = call(Fn.multiply, x, -2 * settings.alpha * settings.beta);
  return call(Fn.multiplyAdd, slope, nearby, call(Fn.multiply, dy, scale));
}
