import {
  backend_util,
  broadcastTo,
  type CumsumAttrs,
  cast,
  cumprod,
  cumsum,
  div,
  equal,
  exp,
  expandDims,
  type MaxAttrs,
  maximum,
  mul,
  neg,
  reshape,
  type SumAttrs,
  sub,
  sum,
  type Tensor,
  type TensorInfo,
  transpose,
  util,
} from '@tensorflow/tfjs-core';
import { type Backward, type Gradient, type Gradients, zerosFor } from './gradient.js';

type Axis = SumAttrs['axis'];

function reductionOf({ shape }: TensorInfo, axis: Axis) {
  const axes = util.parseAxisParam(axis, shape);
  return {
    axes,
    /** The result's shape, with a 1 for each reduced axis. */
    kept: shape.map((size, index) => (axes.includes(index) ? 1 : size)),
    terms: util.sizeFromShape(shape.filter((_, index) => axes.includes(index))),
  };
}

/** broadcastTo cannot repeat a value no times. */
const spread = (dy: Tensor, x: TensorInfo) =>
  x.shape.includes(0) ? zerosFor(x) : broadcastTo(dy, x.shape);

/** Equal extremes share the gradient, as in TensorFlow. */
function extreme(x: TensorInfo, axis: Axis): Backward {
  const { axes, kept } = reductionOf(x, axis);
  return {
    inputsToSave: ['x'],
    outputsToSave: [true],
    gradFunc: (dy, [x, y]) => ({
      x() {
        const chosen = cast(equal(x, reshape(y, kept)), 'float32');
        return mul(chosen, div(reshape(dy, kept), maximum(sum(chosen, axes, true), 1)));
      },
    }),
  };
}

/** The product of the other terms comes from two scans, since a division fails at a zero. */
const product: Gradient<SumAttrs> = (inputs, { axis }) => ({
  inputsToSave: ['x'],
  gradFunc: (dy, [x]) => ({
    x() {
      const { axes, kept, terms } = reductionOf(inputs.x, axis);
      const all = [...x.shape.keys()];
      const order = [...all.filter((index) => !axes.includes(index)), ...new Set(axes)];
      const moved = transpose(cast(x, 'float32'), order);
      const rows = reshape(moved, [dy.size, terms]);
      const others = mul(cumprod(rows, 1, true), cumprod(rows, 1, true, true));
      const back = backend_util.getUndoAxesPermutation(order);
      return mul(transpose(reshape(others, moved.shape), back), reshape(dy, kept));
    },
  }),
});

export const reductionGradients: Gradients = {
  // The planner broadcasts dy in its readers, so these two make no tensor of the input's size.
  Sum: ({ x }, { axis }: SumAttrs) => ({
    gradFunc: (dy) => ({ x: () => spread(reshape(dy, reductionOf(x, axis).kept), x) }),
  }),

  Mean({ x }, { axis }: SumAttrs) {
    const { kept, terms } = reductionOf(x, axis);
    return { gradFunc: (dy) => ({ x: () => spread(div(reshape(dy, kept), terms), x) }) };
  },

  Max: ({ x }, { reductionIndices }: MaxAttrs) => extreme(x, reductionIndices),
  Min: ({ x }, { axis }: SumAttrs) => extreme(x, axis),
  Prod: product,

  Cumsum: (_, { axis, exclusive, reverse }: CumsumAttrs) => ({
    gradFunc: (dy) => ({ x: () => cumsum(dy, axis, exclusive, !reverse) }),
  }),
};

/** The op saves its labels and the logarithms of the softmax. */
export const softmaxCrossEntropyGradient: Gradient = () => ({
  gradFunc: (dy, [given, logarithms]) => {
    const [labels, weights] = [cast(given, 'float32'), expandDims(dy, -1)];
    return {
      0: () => mul(neg(weights), logarithms),
      1: () => mul(weights, sub(mul(exp(logarithms), sum(labels, -1, true)), labels)),
    };
  },
});
