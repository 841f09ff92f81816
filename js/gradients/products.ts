import {
  type BatchMatMulAttrs,
  matMul,
  pad,
  reshape,
  type Tensor,
  type TensorInfo,
} from '@tensorflow/tfjs-core';
import { type Gradient, type Gradients, runKernel, sumTo } from './gradient.js';

/** A batch of matrices as one tall matrix. */
const stacked = (x: Tensor) => reshape(x, [-1, x.shape[x.rank - 1]]);

function productDerivatives(dy: Tensor, a: Tensor, b: Tensor, attrs: BatchMatMulAttrs) {
  const { transposeA, transposeB } = attrs;
  return {
    a: () =>
      sumTo(
        transposeA ? matMul(b, dy, transposeB, true) : matMul(dy, b, false, !transposeB),
        a.shape,
      ),
    b() {
      // For weights that the batch shares, one deep product takes the sum over the batch too.
      const isShared = a.rank > 2 && !transposeA && b.shape.slice(0, -2).every((n) => n === 1);
      const [x, y] = isShared && a.size > 0 && dy.size > 0 ? [stacked(a), stacked(dy)] : [a, dy];
      const db = transposeB ? matMul(y, x, true, transposeA) : matMul(x, y, !transposeA, false);
      return db.size === b.size ? reshape(db, b.shape) : sumTo(db, b.shape);
    },
  };
}

/** A convolution, and the kernels of its two gradients. They all take the same attributes. */
interface ConvKernels {
  forward: string;
  input: string;
  filter: string;
}

const dense2d: ConvKernels = {
  forward: 'Conv2D',
  input: 'Conv2DBackpropInput',
  filter: 'Conv2DBackpropFilter',
};
const dense3d: ConvKernels = {
  forward: 'Conv3D',
  input: 'Conv3DBackpropInputV2',
  filter: 'Conv3DBackpropFilterV2',
};
const depthwise: ConvKernels = {
  forward: 'DepthwiseConv2dNative',
  input: 'DepthwiseConv2dNativeBackpropInput',
  filter: 'DepthwiseConv2dNativeBackpropFilter',
};

interface ConvAttrs {
  dataFormat?: string;
}

function convDerivatives(
  kernels: ConvKernels,
  dy: Tensor,
  x: Tensor,
  filter: Tensor,
  attrs: object,
) {
  return {
    x: () => runKernel(kernels.input, { dy, filter }, { ...attrs, inputShape: x.shape }),
    filter: () => runKernel(kernels.filter, { x, dy }, { ...attrs, filterShape: filter.shape }),
  };
}

/** Pads or crops the end of each axis. */
const resized = (x: Tensor, { shape }: TensorInfo) =>
  pad(
    x,
    shape.map((size, axis): [number, number] => [0, size - x.shape[axis]]),
  );

function convGradients(kernels: ConvKernels): Gradients {
  return {
    [kernels.forward]: (_, attrs: ConvAttrs) => ({
      inputsToSave: ['x', 'filter'],
      gradFunc: (dy, [x, filter]) => convDerivatives(kernels, dy, x, filter, attrs),
    }),

    // A transposed convolution ignores the rows and columns that its output does not need.
    [kernels.input]: (_, attrs: ConvAttrs) => ({
      inputsToSave: ['dy', 'filter'],
      gradFunc(ddx, [dy, filter]) {
        const used = runKernel(kernels.forward, { x: ddx, filter }, attrs);
        return {
          dy: () => resized(used, dy),
          filter: () => convDerivatives(kernels, resized(dy, used), ddx, filter, attrs).filter(),
        };
      },
    }),

    [kernels.filter]: (_, attrs: ConvAttrs) => ({
      inputsToSave: ['x', 'dy'],
      gradFunc: (filter, [x, dy]) => ({
        x: convDerivatives(kernels, dy, x, filter, attrs).x,
        dy: () => runKernel(kernels.forward, { x, filter }, attrs),
      }),
    }),
  };
}

export const productGradients: Gradients = {
  ...convGradients(dense2d),
  ...convGradients(dense3d),
  ...convGradients(depthwise),

  BatchMatMul: (_, attrs: BatchMatMulAttrs) => ({
    inputsToSave: ['a', 'b'],
    gradFunc: (dy, [a, b]) => productDerivatives(dy, a, b, attrs),
  }),
};

// While gradients are taken, the ops of tf.fused have no activation. Their inputs are numbered, and
// they choose what is saved.

const fusedConvGradient =
  (kernels: ConvKernels): Gradient<ConvAttrs> =>
  (_, attrs) => ({
    gradFunc(given, [filter, x, y, bias]) {
      const dy = reshape(given, y.shape);
      const derivatives = convDerivatives(kernels, dy, x, filter, attrs);
      const isPerPlane = () => attrs.dataFormat === 'NCHW' && bias.rank === 1;
      return {
        0: derivatives.x,
        1: derivatives.filter,
        2: () => reshape(sumTo(dy, isPerPlane() ? [bias.size, 1, 1] : bias.shape), bias.shape),
      };
    },
  });

export const fusedConv2dGradient = fusedConvGradient(dense2d);
export const fusedDepthwiseGradient = fusedConvGradient(depthwise);

export const fusedMatMulGradient: Gradient<BatchMatMulAttrs> = (_, attrs) => ({
  gradFunc(given, [a, b, y, bias]) {
    const derivatives = productDerivatives(reshape(given, y.shape), a, b, attrs);
    return { 0: derivatives.a, 1: derivatives.b, 2: () => sumTo(given, bias.shape) };
  },
});
