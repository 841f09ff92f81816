import { backend_util, type EinsumAttrs, type Tensor } from '@tensorflow/tfjs-core';
import { einsum } from '../../ops/index.js';
import { kernel, type TensorInfo, VerbatimError } from './kernel.js';

function decode(equation: string, inputCount: number) {
  try {
    return backend_util.decodeEinsumEquation(equation, inputCount);
  } catch (error) {
    const { message } = error as Error;
    throw message.startsWith('Output subscripts') ? new VerbatimError(message) : error;
  }
}

export const einsumConfig = kernel<TensorInfo[], EinsumAttrs>(
  'Einsum',
  (context, tensors, { equation }) => {
    const { allDims, summedDims, idDims } = decode(equation, tensors.length);
    backend_util.checkEinsumDimSizes(allDims.length, idDims, tensors as Tensor[]);
    // The output's labels come first, in its order.
    const output = allDims.map((_, label) => label).slice(0, allDims.length - summedDims.length);
    const terms = tensors.map((tensor, index) => ({ tensor, labels: idDims[index] }));
    return einsum(context, terms, output);
  },
);
