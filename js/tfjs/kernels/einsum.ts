import { backend_util, Einsum, type EinsumAttrs, type Tensor, util } from '@tensorflow/tfjs-core';
import { type Context, kernel, reshaped, type TensorInfo, VerbatimError } from './kernel.js';
import { transpose } from './layout.js';
import { matMul } from './matmul.js';
import { sum } from './reduce.js';

/** A tensor, and which of the equation's labels each axis has. */
interface Term {
  tensor: TensorInfo;
  labels: number[];
}

const sizesOf = ({ tensor, labels }: Term, chosen: number[]) =>
  chosen.map((label) => tensor.shape[labels.indexOf(label)]);

function arranged(context: Context, { tensor, labels }: Term, order: number[]): TensorInfo {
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
      groups.map((group) => util.sizeFromShape(sizesOf(term, group))),
    );
  const left = asMatrices(a, [batch, rows, depth]);
  const right = asMatrices(b, [batch, depth, columns]);
  const shape = [...sizesOf(a, [...batch, ...rows]), ...sizesOf(b, columns)];
  return {
    tensor: reshaped(matMul(context, left, right), shape),
    labels: [...batch, ...rows, ...columns],
  };
}

function decode(equation: string, inputCount: number) {
  try {
    return backend_util.decodeEinsumEquation(equation, inputCount);
  } catch (error) {
    const { message } = error as Error;
    throw message.startsWith('Output subscripts') ? new VerbatimError(message) : error;
  }
}

export const einsumConfig = kernel<TensorInfo[], EinsumAttrs>(
  Einsum,
  (context, tensors, { equation }) => {
    const { allDims, summedDims, idDims } = decode(equation, tensors.length);
    backend_util.checkEinsumDimSizes(allDims.length, idDims, tensors as Tensor[]);
    // The output's labels come first, in its order.
    const output = allDims.map((_, label) => label).slice(0, allDims.length - summedDims.length);
    const terms = tensors.map((tensor, index) => ({ tensor, labels: idDims[index] }));
    const result = terms.reduce((product, term, index) =>
      contract(context, product, term, [...output, ...idDims.slice(index + 1).flat()]),
    );
    return arranged(context, keepOnly(context, result, output), output);
  },
);
