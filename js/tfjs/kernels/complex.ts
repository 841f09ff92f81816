import type { ComplexInputs, KernelConfig, RealInputs, UnaryInputs } from '@tensorflow/tfjs-core';
import { Fn } from '../../generated/ops.js';
import { apply, asFloat, complexPart, joinComplex, Part } from './elementwise.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';

export type ComplexOperation = (context: Context, a: TensorInfo, b: TensorInfo) => TensorInfo;

const parts = (context: Context, x: TensorInfo) => [
  complexPart(context, x, Part.real),
  complexPart(context, x, Part.imaginary),
];

/** A sum or a difference. */
export const partByPart =
  (fn: Fn): ComplexOperation =>
  (context, a, b) => {
    const [aReal, aImag] = parts(context, a);
    const [bReal, bImag] = parts(context, b);
    const real = apply(context, fn, [aReal, bReal], 'float32');
    return joinComplex(context, real, apply(context, fn, [aImag, bImag], 'float32'));
  };

export const multiplyComplex: ComplexOperation = (context, a, b) => {
  const [aReal, aImag] = parts(context, a);
  const [bReal, bImag] = parts(context, b);
  const run = (fn: Fn, ...args: TensorInfo[]) => apply(context, fn, args, 'float32');
  const real = run(Fn.subtract, run(Fn.multiply, aReal, bReal), run(Fn.multiply, aImag, bImag));
  const imag = run(Fn.add, run(Fn.multiply, aReal, bImag), run(Fn.multiply, aImag, bReal));
  return joinComplex(context, real, imag);
};

export const complexConfigs: KernelConfig[] = [
  kernel<ComplexInputs>('Complex', (context, { real, imag }) =>
    joinComplex(context, asFloat(context, real), asFloat(context, imag)),
  ),
  kernel<RealInputs>('Real', (context, { input }) => complexPart(context, input, Part.real)),
  kernel<RealInputs>('Imag', (context, { input }) => complexPart(context, input, Part.imaginary)),
  kernel<UnaryInputs>('ComplexAbs', (context, { x }) =>
    apply(context, Fn.hypot, parts(context, x), 'float32'),
  ),
];
