import { Fn } from '../generated/ops.js';
import type { Context, Operand } from './context.js';
import { apply, complexPart, joinComplex, Part } from './elementwise.js';

export type ComplexOperation = (context: Context, a: Operand, b: Operand) => Operand;

const parts = (context: Context, x: Operand) => [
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
  const run = (fn: Fn, ...args: Operand[]) => apply(context, fn, args, 'float32');
  const real = run(Fn.subtract, run(Fn.multiply, aReal, bReal), run(Fn.multiply, aImag, bImag));
  const imag = run(Fn.add, run(Fn.multiply, aReal, bImag), run(Fn.multiply, aImag, bReal));
  return joinComplex(context, real, imag);
};

export const complexAbs = (context: Context, x: Operand) =>
  apply(context, Fn.hypot, parts(context, x), 'float32');
