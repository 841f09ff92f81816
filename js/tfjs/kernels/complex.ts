import type { ComplexInputs, KernelConfig, RealInputs, UnaryInputs } from '@tensorflow/tfjs-core';
import { asFloat, complexAbs, complexPart, joinComplex, Part } from '../../ops/index.js';
import { kernel } from './kernel.js';

export const complexConfigs: KernelConfig[] = [
  kernel<ComplexInputs>('Complex', (context, { real, imag }) =>
    joinComplex(context, asFloat(context, real), asFloat(context, imag)),
  ),
  kernel<RealInputs>('Real', (context, { input }) => complexPart(context, input, Part.real)),
  kernel<RealInputs>('Imag', (context, { input }) => complexPart(context, input, Part.imaginary)),
  kernel<UnaryInputs>('ComplexAbs', (context, { x }) => complexAbs(context, x)),
];
