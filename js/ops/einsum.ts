import type { Context, Operand } from './context.js';
import { transpose } from './layout.js';
import { matMul } from './matmul.js';
import { sum } from './reduce.js';
import { reshaped, sizeOf } from './shapes.js';

/** A tensor, and which of the equation's labels each axis has. */
export interface Term {
  tensor: Operand;
  labels: number[];
}

const sizesOf = ({ tensor, labels }: Term, chosen: number[]) =>
  chosen.map((label) => tensor.shape[labels.indexOf(label)]);

function arranged(context: Context, { tensor, labels }: Term, order: number[]): Operand {
  const permutation = order.map((label) => labels.indexOf(label));
  return transpose(context, tensor, permutation);
}

function keepOnly(context: Context, term: Term, needed: number[]): Term {
  const labels = term.labels.filter((label) => needed.includes(label));
  const axes = term.labels.flatMap((label, axis) => (needed.includes(label) ? [] : [axis]));
  if (axes.length === 0) return term;
  return { tensor: reshaped(sum(context, term.tensor, axes), sizesOf(term, labels)), labels };
}

/** One batched matrix product, so that the outer product of the two terms is never made. */
function contract(context: Context, first: Term, second: Term, needed: number[]): Term {
  const a = keepOnly(context, first, [...needed, ...second.labels]);
  const b = keepOnly(context, second, [...needed, ...first.labels]);
  const shared = a.labels.filter((label) => b.labels.includes(label));
  const batch = shared.filter((label) => needed.includes(label));
  const depth = shared.filter((label) => !needed.includes(label));
  const rows = a.labels.filter((label) => !shared.includes(label));
  const columns = b.labels.filter((label) => !shared.includes(label));
  const asMatrices = (term: Term, groups: number[][]) =>
    reshaped(
      arranged(context, term, groups.flat()),
      groups.map((group) => sizeOf(sizesOf(term, group))),
    );
  const left = asMatrices(a, [batch, rows, depth]);
  const right = asMatrices(b, [batch, depth, columns]);
  const shape = [...sizesOf(a, [...batch, ...rows]), ...sizesOf(b, columns)];
  return {
    tensor: reshaped(matMul(context, left, right), shape),
    labels: [...batch, ...rows, ...columns],
  };
}

/**
 * Multiplies the terms, and sums over each label that `output` lacks. No label may recur within a
 * term, and each must have one length in all.
 */
export function einsum(context: Context, terms: readonly Term[], output: number[]): Operand {
  const result = terms.reduce((product, term, index) => {
    const later = terms.slice(index + 1).flatMap(({ labels }) => labels);
    return contract(context, product, term, [...output, ...later]);
  });
  return arranged(context, keepOnly(context, result, output), output);
}
