// The words of a record, which src/backend.h describes. The queue and programs both take them.
import { Dtype } from '../generated/backend.js';
import type { Op } from '../generated/ops.js';
import type { TensorSpec } from './tensor.js';

const headerWords = 3;
const operandWords = 3;

export function recordLength(
  inputs: readonly TensorSpec[],
  outputs: readonly TensorSpec[],
  params: readonly number[],
): number {
  let length = headerWords + params.length;
  for (const { shape } of [...inputs, ...outputs]) length += operandWords + shape.length;
  return length;
}

function writeOperand(words: Int32Array, start: number, id: number, spec: TensorSpec): number {
  const { shape, dtype } = spec;
  if (dtype === 'string') throw new Error('string tensors are not supported');
  let at = start;
  words[at++] = id;
  // A lookup by a name that varies is slow, so the usual dtype goes without.
  words[at++] = dtype === 'float32' ? Dtype.float32 : Dtype[dtype];
  words[at++] = shape.length;
  for (let axis = 0; axis < shape.length; axis++) words[at++] = shape[axis];
  return at;
}

/**
 * Returns the record's length. The words that do not fit are dropped. `ids` has those of the inputs,
 * and in a program also those of the outputs.
 */
export function writeRecord(
  words: Int32Array,
  op: Op,
  inputs: readonly TensorSpec[],
  ids: readonly number[],
  outputs: readonly TensorSpec[],
  params: readonly number[],
): number {
  words[0] = op;
  words[1] = inputs.length;
  words[2] = outputs.length;
  let at = headerWords;
  let operand = 0;
  for (; operand < inputs.length; operand++) {
    at = writeOperand(words, at, ids[operand], inputs[operand]);
  }
  for (let i = 0; i < outputs.length; i++, operand++) {
    at = writeOperand(words, at, operand < ids.length ? ids[operand] : 0, outputs[i]);
  }
  for (let i = 0; i < params.length; i++) {
    const param = params[i];
    if ((param | 0) !== param) throw new Error(`${param} is not a 32-bit integer`);
    words[at++] = param;
  }
  return at;
}

/** The ids that the queue has written into a record, whose operands end at `end`. */
export function outputIdsOf(
  words: Int32Array,
  end: number,
  outputs: readonly TensorSpec[],
): number[] {
  const ids = new Array<number>(outputs.length);
  for (let i = outputs.length - 1, at = end; i >= 0; i--) {
    at -= operandWords + outputs[i].shape.length;
    ids[i] = words[at];
  }
  return ids;
}
