import { Op } from '../generated/ops.js';
import { type RecurrentCell, recurrenceParams } from '../generated/params.js';
import { checkShape } from './checks.js';
import type { Context, Operand } from './context.js';

export interface RecurrenceOperands {
  /** The inputs' share of the gates, with its bias: [steps, batch, gates * size]. */
  shares: Operand;
  /** For the hidden state: [size, gates * size], and a bias for each column. */
  weights: Operand;
  bias: Operand;
  /** [1, batch, size], or for an LSTM the hidden state and the memory, [2, batch, size]. */
  state: Operand;
}

/** Runs all steps of a recurrent layer. Gives each step's hidden state, and the last state. */
export function recurrence(
  context: Context,
  cell: RecurrentCell,
  { shares, weights, bias, state }: RecurrenceOperands,
  isReversed: boolean,
): Operand[] {
  const [[steps, batch, width], [size]] = [shares.shape, weights.shape];
  checkShape('the bias', bias, [width]);
  checkShape('the state', state, [state.shape[0], batch, size]);
  const outputs = [[steps, batch, size], state.shape].map((shape) => ({
    shape,
    dtype: 'float32' as const,
  }));
  return context.runMany(
    Op.recurrence,
    [shares, weights, bias, state],
    outputs,
    recurrenceParams(cell, isReversed),
  );
}
