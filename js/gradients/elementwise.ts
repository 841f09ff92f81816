import {
  add,
  backend_util,
  type CastAttrs,
  cast,
  type FusedBatchNormAttrs,
  greater,
  greaterEqual,
  less,
  lessEqual,
  mul,
  neg,
  rsqrt,
  sign,
  square,
  sub,
  type Tensor,
  where,
} from '@tensorflow/tfjs-core';
import { type Gradient, type Gradients, sumTo, zerosFor } from './gradient.js';

/** For an op that is constant between its steps. */
const flat: Gradient<unknown> = (inputs) => ({
  gradFunc: () =>
    Object.fromEntries(Object.entries(inputs).map(([name, x]) => [name, () => zerosFor(x)])),
});

type Partial = (dy: Tensor, first: Tensor, second: Tensor) => Tensor;

/** For an op of two operands that broadcast, given each one's derivative at the result's shape. */
function broadcasting(partials: Record<string, Partial>): Gradient {
  const names = Object.keys(partials);
  return () => ({
    inputsToSave: names,
    gradFunc: (dy, [first, second]) => ({
      [names[0]]: () => sumTo(partials[names[0]](dy, first, second), first.shape),
      [names[1]]: () => sumTo(partials[names[1]](dy, first, second), second.shape),
    }),
  });
}

const masked = (dy: Tensor, mask: Tensor) => mul(dy, cast(mask, 'float32'));

/** The sums over the batch are taken once, and all else but dx is as small as the parameters. */
const batchNorm: Gradient<FusedBatchNormAttrs> = (inputs, { varianceEpsilon }) => {
  // The tape gets this same object, and fails on an input that is named but not given.
  for (const name of ['scale', 'offset']) if (!inputs[name]) delete inputs[name];
  const { x: _, ...parameters } = inputs;
  const shape = Object.values(parameters)
    .map((parameter) => parameter.shape)
    .reduce(backend_util.assertAndGetBroadcastShape);
  return {
    inputsToSave: ['x', 'mean', 'variance', ...(inputs.scale ? ['scale'] : [])],
    gradFunc(dy, [x, mean, variance, scale]) {
      const inverseDeviation = rsqrt(add(variance, varianceEpsilon));
      const factor = scale ? mul(inverseDeviation, scale) : inverseDeviation;
      const byOffset = sumTo(dy, shape);
      const byFactor = sumTo(mul(dy, sub(x, mean)), shape);
      return {
        x: () => sumTo(mul(dy, factor), x.shape),
        mean: () => neg(sumTo(mul(byOffset, factor), mean.shape)),
        variance: () =>
          mul(sumTo(mul(mul(byFactor, factor), square(inverseDeviation)), variance.shape), -0.5),
        scale: () => sumTo(mul(byFactor, inverseDeviation), scale.shape),
        offset: () => sumTo(byOffset, inputs.offset.shape),
      };
    },
  };
};

const comparisons = ['Equal', 'NotEqual', 'Greater', 'GreaterEqual', 'Less', 'LessEqual'];

export const elementwiseGradients: Gradients = {
  ...Object.fromEntries(comparisons.map((name) => [name, flat])),

  // tf.div of integers comes here too, and keeps the gradient of a division.
  FloorDiv: (inputs, attrs) => (inputs.a.dtype === 'float32' ? flat(inputs, attrs) : undefined),

  Cast: (inputs, attrs: CastAttrs) =>
    inputs.x.dtype === 'float32' && (attrs.dtype === 'int32' || attrs.dtype === 'bool')
      ? flat(inputs, attrs)
      : undefined,

  Abs: () => ({
    inputsToSave: ['x'],
    gradFunc: (dy, [x]) => ({ x: () => mul(dy, sign(cast(x, 'float32'))) }),
  }),

  Maximum: broadcasting({
    a: (dy, a, b) => masked(dy, greaterEqual(a, b)),
    b: (dy, a, b) => masked(dy, less(a, b)),
  }),

  Minimum: broadcasting({
    a: (dy, a, b) => masked(dy, lessEqual(a, b)),
    b: (dy, a, b) => masked(dy, greater(a, b)),
  }),

  SquaredDifference: broadcasting({
    a: (dy, a, b) => mul(mul(dy, sub(a, b)), 2),
    b: (dy, a, b) => mul(mul(dy, sub(b, a)), 2),
  }),

  Prelu: broadcasting({
    x: (dy, x, alpha) => where(greater(x, 0), dy, mul(dy, alpha)),
    alpha: (dy, x) => where(greater(x, 0), 0, mul(dy, x)),
  }),

  FusedBatchNorm: batchNorm,
};
