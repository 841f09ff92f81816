import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import { floatBits } from '../../runtime/bits.js';
import type { Lowering } from '../run/lowering.js';
import { type Operators, oneOf, operator } from './operator.js';

const withConstants = (g: Lowering, fn: Fn, x: Operand, ...constants: number[]) =>
  ops.apply(g, fn, [x], 'float32', constants.map(floatBits));

type Activation = (g: Lowering, x: Operand, alpha: number, beta: number) => Operand;

/** Those that a recurrent op can name too, each with its default alpha and beta. */
export const activations = {
  Relu: [(g, x) => ops.clamp(g, x, 0, Infinity)],
  Tanh: [(g, x) => g.float(Fn.tanh, x)],
  Sigmoid: [(g, x) => g.float(Fn.sigmoid, x)],
  Softplus: [(g, x) => g.float(Fn.softplus, x)],
  Softsign: [(g, x) => g.float(Fn.divide, x, g.add(g.float(Fn.abs, x), 1))],
  LeakyRelu: [(g, x, alpha) => withConstants(g, Fn.leakyRelu, x, alpha), 0.01],
  ThresholdedRelu: [(g, x, alpha) => g.where(g.less(alpha, x), x, 0), 1],
  Elu: [(g, x, alpha) => withConstants(g, Fn.scaledElu, x, 1, alpha), 1],
  HardSigmoid: [
    (g, x, alpha, beta) => ops.clamp(g, g.float(Fn.multiplyAdd, x, alpha, beta), 0, 1),
    0.2,
    0.5,
  ],
} satisfies Record<string, [Activation, number?, number?]>;

function rowOf([activate, alpha, beta]: [Activation, number?, number?]) {
  const attributes: Record<string, number> = {};
  if (alpha !== undefined) attributes.alpha = alpha;
  if (beta !== undefined) attributes.beta = beta;
  return operator({
    attributes,
    lower: (g, [x], given) => activate(g, x, given.alpha, given.beta),
  });
}

export function gelu(g: Lowering, x: Operand, isApproximate: boolean): Operand {
  const root = Math.sqrt(2 / Math.PI);
  const cubic = () =>
    g.multiply(x, g.float(Fn.multiplyAdd, g.float(Fn.square, x), 0.044715 * root, root));
  const curve = isApproximate
    ? g.float(Fn.tanh, cubic())
    : g.float(Fn.erf, g.multiply(x, Math.SQRT1_2));
  return g.multiply(x, g.float(Fn.multiplyAdd, curve, 0.5, 0.5));
}

export const swish = (g: Lowering, x: Operand, alpha = 1) =>
  g.multiply(x, g.float(Fn.sigmoid, alpha === 1 ? x : g.multiply(x, alpha)));

/** Where the bounds cross, the upper one wins. */
function clip(g: Lowering, x: Operand, low?: Operand, high?: Operand): Operand {
  const [least, most] = [
    low ? g.knownNumber(low) : -Infinity,
    high ? g.knownNumber(high) : Infinity,
  ];
  if (least !== undefined && most !== undefined && least <= most)
    return ops.clamp(g, x, least, most);
  const raised = low ? ops.binary(g, x, ops.reshaped(low, []), Fn.maximum, Fn.maximumInt) : x;
  return high ? ops.binary(g, raised, ops.reshaped(high, []), Fn.minimum, Fn.minimumInt) : raised;
}

const largestFloat = 3.4028234663852886e38;

export const activationOperators: Operators = {
  ...Object.fromEntries(Object.entries(activations).map(([name, row]) => [name, rowOf(row)])),
  Clip: operator({
    attributes: { min: -largestFloat, max: largestFloat },
    lower: (g, [x], { min, max }) => clip(g, x, g.operand(min), g.operand(max)),
  }),
  'Clip@11': operator({
    takesSaturated: true,
    lower: (g, [x, low, high]) => clip(g, x, low, high),
  }),
  PRelu: operator({
    inputs: 2,
    lower: (g, [x, slope]) => ops.cast(g, g.float(Fn.prelu, x, slope), x.dtype),
  }),
  Selu: operator({
    attributes: { alpha: 1.6732631921768188, gamma: 1.0507010221481323 },
    lower: (g, [x], { alpha, gamma }) => withConstants(g, Fn.scaledElu, x, gamma, gamma * alpha),
  }),
  Celu: operator({
    attributes: { alpha: 1 },
    lower: (g, [x], { alpha }) =>
      g.where(g.less(0, x), x, g.multiply(g.float(Fn.expm1, g.float(Fn.divide, x, alpha)), alpha)),
  }),
  HardSwish: operator({ lower: (g, [x]) => withConstants(g, Fn.hardSwish, x, 1 / 6, 3) }),
  Mish: operator({ lower: (g, [x]) => g.multiply(x, g.float(Fn.tanh, g.float(Fn.softplus, x))) }),
  Swish: operator({ attributes: { alpha: 1 }, lower: (g, [x], { alpha }) => swish(g, x, alpha) }),
  Gelu: operator({
    attributes: { approximate: oneOf('none', 'tanh') },
    lower: (g, [x], { approximate }) => gelu(g, x, approximate === 'tanh'),
  }),
  Shrink: operator({
    attributes: { bias: 0, lambd: 0.5 },
    lower(g, [input], { bias, lambd }) {
      const x = ops.asFloat(g, input);
      const above = g.where(g.less(lambd, x), g.subtract(x, bias), 0);
      return ops.cast(g, g.where(g.less(x, -lambd), g.add(x, bias), above), input.dtype);
    },
  }),
};
