// Turns a trace into what tfx_replay takes, and computes its constant part once.
import { Dtype } from '../generated/backend.js';
import { Op } from '../generated/ops.js';
import type { Runtime } from '../runtime/runtime.js';
import type { NumericType, TensorSpec } from '../runtime/tensor.js';
import { arrayLength } from '../runtime/tensor.js';
import {
  entryOf,
  neededOps,
  onCaptured,
  rootsOf,
  type Trace,
  type TracedOp,
  type Value,
  varies,
} from './trace.js';

/** A larger constant is computed at each replay, so that no weight is held twice. */
const mostFoldedBytes = { fromWeights: 64 << 10, fromShapes: 1 << 20, inAll: 4 << 20 };

export interface Program {
  /** The tensor that holds its words. */
  readonly id: number;
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  readonly valueCount: number;
  /** The ops whose first input has indices that each replay must check. */
  readonly checkedOps: readonly TracedOp[];
  /** The tensors of its uploads and folded values. It owns these, and its words. */
  readonly constants: ReadonlyMap<Value, number>;
  readonly bytes: number;
}

const bytesOf = ({ size, dtype }: Value) => arrayLength(size, dtype) * (dtype === 'bool' ? 1 : 4);
const bytesIn = (values: readonly Value[]) => values.reduce((sum, v) => sum + bytesOf(v), 0);
const inputsOf = (ops: readonly TracedOp[]) => ops.flatMap(({ inputs }) => inputs);

/** The ops that each replay runs. */
function unfoldedOps(trace: Trace): TracedOp[] {
  let room = mostFoldedBytes.inAll;
  return neededOps(trace.ops, rootsOf(trace), ({ outputs }) => {
    const { fromWeights, fromShapes } = mostFoldedBytes;
    const limit = Math.min(room, outputs[0].dependsOn & onCaptured ? fromWeights : fromShapes);
    if (varies(outputs[0]) || bytesIn(outputs) > limit) return false;
    room -= bytesIn(outputs);
    return true;
  });
}

/** Queues the work for these constants, and adds the id of every tensor that it makes to `ids`. */
function fold(runtime: Runtime, trace: Trace, constants: Value[], ids: Map<Value, number>): void {
  const idOf = (value: Value): number => {
    const { source, dtype } = value;
    if (source.kind === 'upload' && !ids.has(value)) {
      ids.set(value, runtime.create(source.values, source.values.length, dtype as NumericType));
    }
    return ids.get(value) ?? entryOf(value).id;
  };
  for (const { op, inputs, outputs, inputSpecs, outputSpecs, params } of neededOps(
    trace.ops,
    constants,
  )) {
    const made = runtime.submit(op, inputSpecs, inputs.map(idOf), outputSpecs, params);
    for (const [index, output] of outputs.entries()) ids.set(output, made[index]);
  }
  constants.forEach(idOf);
}

function encode(ops: readonly TracedOp[], inputs: Value[], outputs: Value[]): number[] {
  const numbers = new Map([...inputs, ...outputs].map((value, number) => [value, number]));
  const words = [inputs.length, outputs.length, 0];
  const addOperands = (values: readonly Value[], specs: readonly TensorSpec[]) => {
    for (const [index, value] of values.entries()) {
      if (!numbers.has(value)) numbers.set(value, numbers.size);
      const { shape, dtype } = specs[index];
      words.push(numbers.get(value) as number, Dtype[dtype as NumericType], shape.length, ...shape);
    }
  };
  for (const op of ops) {
    const start = words.length;
    words.push(0, op.op, op.inputs.length, op.outputs.length);
    addOperands(op.inputs, op.inputSpecs);
    addOperands(op.outputs, op.outputSpecs);
    for (const param of op.params) words.push(param);
    words[start] = words.length - start - 1;
  }
  words[2] = numbers.size;
  return words;
}

/** Throws if memory runs out, and then holds nothing. */
export function compile(runtime: Runtime, trace: Trace): Program {
  const ops = unfoldedOps(trace);
  const checkedOps = ops.filter(({ op, inputs }) => op === Op.reindex && varies(inputs[0]));
  const computed = new Set(ops.flatMap(({ outputs }) => outputs));
  const exported = [...new Set([...rootsOf(trace), ...inputsOf(checkedOps)])];
  const outputs = exported.filter((value) => computed.has(value));
  const inputs = [...new Set([...inputsOf(ops), ...exported])].filter((v) => !computed.has(v));
  const owned = inputs.filter(({ source }) => source.kind === 'upload' || source.kind === 'op');
  const words = encode(ops, inputs, outputs);
  const ids = new Map<Value, number>();
  try {
    fold(runtime, trace, owned, ids);
    const id = runtime.create(words, words.length, 'int32');
    const constants = new Map(owned.map((value) => [value, ids.get(value) as number]));
    for (const value of owned) ids.delete(value);
    const bytes = 4 * words.length + bytesIn(owned);
    return { id, inputs, outputs, valueCount: words[2], checkedOps, constants, bytes };
  } finally {
    for (const id of ids.values()) runtime.release(id);
  }
}
