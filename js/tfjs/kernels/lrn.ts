// Local response normalization: y = x * norm^-beta, where norm = bias + alpha * (nearby x²).
import {
  type KernelConfig,
  LRN,
  type LRNAttrs,
  LRNGrad,
  type LRNGradInputs,
  type LRNInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Fn, Op } from '../../generated/ops.js';
import { neighbourSumParams } from '../../generated/params.js';
import { checkCount } from './axes.js';
import { apply, asFloat, cast } from './elementwise.js';
import { type Context, checkRank, kernel, type TensorInfo } from './kernel.js';

/** The steps of both kernels, on float32 tensors of the shape of `x`. */
function normalizer(context: Context, x: TensorInfo, { depthRadius, bias, alpha, beta }: LRNAttrs) {
  checkRank('x', x, 4);
  checkCount('depthRadius', depthRadius);
  const radius = Math.min(depthRadius, x.shape[3]);
  const operand = (value: TensorInfo | number) =>
    typeof value === 'number' ? context.upload([value], [], 'float32') : value;
  const call = (fn: Fn, ...args: (TensorInfo | number)[]) =>
    apply(context, fn, args.map(operand), 'float32');
  const sumNearby = (terms: TensorInfo) =>
    context.run(Op.neighbourSum, [terms], terms, neighbourSumParams(radius));
  const norm = call(Fn.multiplyAdd, sumNearby(call(Fn.square, x)), alpha, bias);
  const scale = beta === 0.5 ? call(Fn.rsqrt, norm) : call(Fn.pow, norm, -beta);
  return { call, sumNearby, norm, scale };
}

export const lrnConfigs: KernelConfig[] = [
  kernel<LRNInputs, LRNAttrs>(LRN, (context, inputs, attrs) => {
    const x = asFloat(context, inputs.x);
    const { call, scale } = normalizer(context, x, attrs);
    return cast(context, call(Fn.multiply, x, scale), inputs.x.dtype);
  }),

  kernel<LRNGradInputs, LRNAttrs>(LRNGrad, (context, inputs, attrs) => {
    const [x, y, dy] = [inputs.x, inputs.y, inputs.dy].map((tensor) => asFloat(context, tensor));
    util.assertShapesMatch(x.shape, y.shape, 'x and y:');
    util.assertShapesMatch(x.shape, dy.shape, 'x and dy:');
    const { call, sumNearby, norm, scale } = normalizer(context, x, attrs);
    const nearby = sumNearby(call(Fn.divide, call(Fn.multiply, y, dy), norm));
    const slope = call(Fn.multiply, x, -2 * attrs.alpha * attrs.beta);
    return call(Fn.multiplyAdd, slope, nearby, call(Fn.multiply, dy, scale));
  }),
];
