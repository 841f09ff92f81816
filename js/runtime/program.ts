// A program is a list of records that is encoded once, and queued in one call as often as wanted.
import { Op } from '../generated/ops.js';
import { type CheckedOp, IndexCheck } from './index-check.js';
import { labelBits } from './labels.js';
import { recordLength, writeRecord } from './record.js';
import type { Runtime } from './runtime.js';
import type { TensorSpec } from './tensor.js';

/** One record. A `Value` is any object that stands for a tensor's data. */
export interface ProgramOp<Value = object> {
  readonly op: Op;
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  readonly inputSpecs: readonly TensorSpec[];
  readonly outputSpecs: readonly TensorSpec[];
  readonly params: readonly number[];
  /** What recorded it, for error messages. */
  readonly kernelName: string;
  /** The layer or node that it came from, for a timed plan. */
  readonly label?: string;
}

export interface ProgramParts {
  /** In order. `Runtime.submit` or `Runtime.check` must have accepted each. */
  readonly ops: readonly ProgramOp[];
  /** The values that each replay is given. */
  readonly inputs: readonly object[];
  /** The ids of the values that never change. The program holds them on its own account. */
  readonly constants: ReadonlyMap<object, number>;
  /** Any of the values, in any order, and each as often as wanted. */
  readonly outputs: readonly object[];
}

export interface Replay {
  /** A tensor for each output, which the caller must release. */
  readonly ids: number[];
  /** The outputs are wrong unless these pass. The caller must verify or abandon each. */
  readonly checks: IndexCheck[];
}

/** The ops that `roots` need, in their order. The walk stops at the ops that `isGiven` accepts. */
export function neededOps<Step extends ProgramOp>(
  ops: readonly Step[],
  roots: Iterable<object>,
  isGiven: (op: Step) => boolean = () => false,
): Step[] {
  const needed = new Set(roots);
  const kept: Step[] = [];
  for (let index = ops.length - 1; index >= 0; index--) {
    const op = ops[index];
    if (!op.outputs.some((output) => needed.has(output)) || isGiven(op)) continue;
    kept.push(op);
    for (const input of op.inputs) needed.add(input);
  }
  return kept.reverse();
}

const headerWords = 3;

/** It does not refer to its runtime or to its parts, and so keeps neither alive. */
export class Program {
  /** Of its words. */
  readonly bytes: number;
  private readonly id: number;
  /** The caller's inputs, and then the constants. */
  private readonly givenIds: Int32Array;
  private readonly inputCount: number;
  private readonly resultCount: number;
  private readonly valueCount: number;
  /** These two name values by their numbers: the given ones come first, and then the results. */
  private readonly outputs: readonly number[];
  private readonly checks: readonly { indices: number; op: CheckedOp }[];

  /** Throws if memory runs out, and then holds nothing. */
  constructor(runtime: Runtime, { ops, inputs, constants, outputs }: ProgramParts) {
    const numbers = new Map([...inputs, ...constants.keys()].map((value, index) => [value, index]));
    const numberOf = (value: object) => {
      if (!numbers.has(value)) numbers.set(value, numbers.size);
      return numbers.get(value) as number;
    };
    this.inputCount = inputs.length;
    this.givenIds = new Int32Array(numbers.size);
    this.givenIds.set([...constants.values()], inputs.length);
    this.outputs = outputs.map(numberOf);
    // Bad indices do a reindex no harm, so its check alone can come after it has run.
    this.checks = ops
      .filter(({ op, inputs: [indices] }) => op === Op.reindex && !constants.has(indices))
      .map(({ inputs: [indices], op, inputSpecs, outputSpecs, params, kernelName }) => ({
        indices: numberOf(indices),
        op: { op, inputSpecs, outputSpecs, params, kernelName },
      }));
    this.resultCount = numbers.size - this.givenIds.length;

    const lengths = ops.map((op) => recordLength(op.inputSpecs, op.outputSpecs, op.params));
    const words = new Int32Array(lengths.reduce((sum, length) => sum + 1 + length, headerWords));
    let at = headerWords;
    for (const [index, op] of ops.entries()) {
      const ids = [...op.inputs, ...op.outputs].map(numberOf);
      words[at++] = lengths[index];
      const code = op.label ? op.op | labelBits(op.label) : op.op;
      writeRecord(words.subarray(at), code, op.inputSpecs, ids, op.outputSpecs, op.params);
      at += lengths[index];
    }
    this.valueCount = numbers.size;
    words.set([this.givenIds.length, this.resultCount, this.valueCount]);
    this.bytes = words.byteLength;
    this.id = runtime.create(words, words.length, 'int32');
    for (const id of constants.values()) runtime.markConstant(runtime.retain(id));
  }

  /** Queues the ops on tensors of the inputs' sizes and dtypes. If it throws, nothing is queued. */
  replay(runtime: Runtime, inputIds: ArrayLike<number>): Replay {
    const { givenIds, inputCount } = this;
    if (inputIds.length !== inputCount) {
      throw new Error(`the program takes ${inputCount} inputs, not ${inputIds.length}`);
    }
    givenIds.set(inputIds);
    const results = runtime.replay(this.id, givenIds, this.resultCount, this.valueCount);
    const isTaken = results.map(() => false);
    const take = (number: number) => {
      const index = number - givenIds.length;
      if (index < 0) return runtime.retain(givenIds[number]);
      if (isTaken[index]) return runtime.retain(results[index]);
      isTaken[index] = true;
      return results[index];
    };
    return {
      ids: this.outputs.map(take),
      checks: this.checks.map(({ indices, op }) => new IndexCheck(runtime, op, take(indices))),
    };
  }

  /** Replays that are already queued still run. */
  dispose(runtime: Runtime): void {
    runtime.release(this.id);
    for (const id of this.givenIds.subarray(this.inputCount)) runtime.release(id);
  }
}
