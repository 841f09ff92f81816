import type { FFTInputs, KernelConfig } from '@tensorflow/tfjs-core';
import { fft } from '../../ops/index.js';
import { kernel } from './kernel.js';

const fftConfig = (name: string, isInverse: boolean) =>
  kernel<FFTInputs>(name, (context, { input }) => fft(context, input, isInverse));

export const fftConfigs: KernelConfig[] = [fftConfig('FFT', false), fftConfig('IFFT', true)];
