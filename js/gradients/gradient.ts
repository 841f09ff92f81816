import {
  backend_util,
  engine,
  fill,
  type GradConfig,
  type NamedAttrMap,
  reshape,
  sum,
  type Tensor,
  type TensorInfo,
} from '@tensorflow/tfjs-core';

/** The gradient of one call. Each derivative is computed only if its input needs it. */
export interface Backward extends Pick<GradConfig, 'inputsToSave' | 'outputsToSave'> {
  gradFunc(dy: Tensor, saved: Tensor[]): Record<string, () => Tensor>;
}

/**
 * Is given a kernel's call as it is made, and may keep its shapes. Values have to be saved. It
 * returns nothing for a call that the gradient of TensorFlow.js serves well.
 */
export type Gradient<Attrs = never> = (
  inputs: Record<string, TensorInfo>,
  attrs: Attrs,
) => Backward | undefined;

/** By the name of the kernel. */
export type Gradients = Record<string, Gradient>;

export const runKernel = (name: string, inputs: Record<string, Tensor>, attrs: object) =>
  engine().runKernel(name, inputs, attrs as NamedAttrMap) as Tensor;

/** Unlike tf.zeros, this uploads nothing. */
export const zerosFor = ({ shape }: TensorInfo) => fill(shape, 0, 'float32');

/** The gradient of an operand of this shape that was broadcast to the shape of `dy`. */
export function sumTo(dy: Tensor, shape: number[]): Tensor {
  const axes = backend_util.getReductionAxes(shape, dy.shape);
  return reshape(axes.length > 0 ? sum(dy, axes) : dy, shape);
}
