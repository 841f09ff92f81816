// Turns a trace into a program, and computes its constant part once.
import { neededOps, Program } from '../runtime/program.js';
import type { Runtime } from '../runtime/runtime.js';
import { arrayLength, type NumericType } from '../runtime/tensor.js';
import { on, rootsOf, type Trace, type TracedOp, type Value, varies } from './trace.js';

/** A larger constant is computed at each replay, so that no weight is held twice. */
const mostFoldedBytes = { fromWeights: 64 << 10, fromShapes: 1 << 20, inAll: 4 << 20 };

export interface CompiledTrace {
  /** Its outputs are the trace's results, and then the values that it assigns. */
  readonly program: Program;
  readonly inputs: readonly Value[];
  /** Of the program and its constants. */
  readonly bytes: number;
}

const bytesOf = ({ size, dtype }: Value) => arrayLength(size, dtype) * (dtype === 'bool' ? 1 : 4);
const bytesIn = (values: readonly Value[]) => values.reduce((sum, v) => sum + bytesOf(v), 0);

/** The ops that each replay runs. */
function unfoldedOps(trace: Trace): TracedOp[] {
  let room = mostFoldedBytes.inAll;
  return neededOps(trace.ops, rootsOf(trace), ({ outputs }) => {
    const { fromWeights, fromShapes } = mostFoldedBytes;
    const limit = Math.min(room, outputs[0].dependsOn & on.captured ? fromWeights : fromShapes);
    if (varies(outputs[0]) || bytesIn(outputs) > limit) return false;
    room -= bytesIn(outputs);
    return true;
  });
}

/** Throws if memory runs out, and then holds nothing. */
export function compile(runtime: Runtime, trace: Trace): CompiledTrace {
  const [ops, outputs] = [unfoldedOps(trace), rootsOf(trace)];
  const given = new Set([...ops.flatMap(({ inputs }) => inputs), ...outputs]);
  for (const op of ops) for (const output of op.outputs) given.delete(output);
  // A captured tensor is an input, so that the program does not keep its memory when it is disposed.
  const isConstant = ({ source }: Value) => source.kind === 'upload' || source.kind === 'op';
  const constants = [...given].filter(isConstant);
  const inputs = [...given].filter((value) => !isConstant(value));

  const made = new Map<Value, number>();
  const idOf = (value: Value): number => {
    const { source, dtype } = value;
    if (source.kind === 'captured') return source.entry.id;
    if (source.kind === 'upload' && !made.has(value)) {
      made.set(value, runtime.create(source.values, source.values.length, dtype as NumericType));
    }
    return made.get(value) as number;
  };
  try {
    for (const op of neededOps(trace.ops, constants)) {
      const ids = runtime.submit(
        op.op,
        op.inputSpecs,
        op.inputs.map(idOf),
        op.outputSpecs,
        op.params,
      );
      for (const [index, output] of op.outputs.entries()) made.set(output, ids[index]);
    }
    const ids = new Map(constants.map((value) => [value, idOf(value)]));
    const program = new Program(runtime, { ops, inputs, constants: ids, outputs });
    return { program, inputs, bytes: program.bytes + bytesIn(constants) };
  } finally {
    for (const id of made.values()) runtime.release(id);
  }
}
