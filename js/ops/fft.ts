import { Op } from '../generated/ops.js';
import { fftParams } from '../generated/params.js';
import { check, checkDtype } from './checks.js';
import type { Context, Operand } from './context.js';
import { reshaped, sizeOf } from './shapes.js';

/** Along the last axis. */
export function fft(context: Context, input: Operand, isInverse = false): Operand {
  const { shape } = input;
  checkDtype('input', input, ['complex64']);
  check(shape.length > 0, () => 'input must not be a scalar');
  const rows = reshaped(input, [sizeOf(shape.slice(0, -1)), shape[shape.length - 1]]);
  return reshaped(context.run(Op.fft, [rows], rows, fftParams(isInverse)), shape);
}
