import { type FFTInputs, type KernelConfig, util } from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { fftParams } from '../../generated/params.js';
import { check, checkDtype, kernel, reshaped } from './kernel.js';

const fftConfig = (name: string, isInverse: boolean) =>
  kernel<FFTInputs>(name, (context, { input }) => {
    const { shape } = input;
    checkDtype('input', input, ['complex64']);
    check(shape.length > 0, () => 'input must not be a scalar');
    const rows = reshaped(input, [util.sizeFromShape(shape.slice(0, -1)), shape[shape.length - 1]]);
    return reshaped(context.run(Op.fft, [rows], rows, fftParams(isInverse)), shape);
  });

export const fftConfigs: KernelConfig[] = [fftConfig('FFT', false), fftConfig('IFFT', true)];
