import { Op } from '../generated/ops.js';
import { checkedSize } from './limits.js';
import { neededOps, Program, type ProgramOp } from './program.js';
import type { Runtime } from './runtime.js';
import {
  arrayLength,
  type NumericType,
  type Operand,
  type TensorSpec,
  type TypedArray,
} from './tensor.js';

/** The data id of a builder's operand. */
interface Value {
  /** Whether it depends on none of the inputs. */
  readonly isConstant: boolean;
}

const specOf = ({ shape, dtype }: TensorSpec): TensorSpec => ({ shape: [...shape], dtype });

/**
 * A context for js/ops that checks each record, runs nothing, and collects the records into a
 * program. What depends on constants alone is computed once, when it is asked for or at `build`.
 * Call `dispose` in every case.
 */
export class ProgramBuilder {
  /** Names the ops that are recorded from now on, in the errors of their replays. */
  kernelName = '';
  private readonly inputs: Value[] = [];
  private readonly ops: ProgramOp[] = [];
  private readonly constantOps: ProgramOp[] = [];
  /** The constants that have a tensor, which the builder holds. */
  private readonly ids = new Map<object, number>();

  constructor(private readonly runtime: Runtime) {}

  /** A replay takes the inputs in the order of these calls. */
  input({ shape, dtype }: TensorSpec): Operand {
    checkedSize(shape);
    const dataId = { isConstant: false };
    this.inputs.push(dataId);
    return { dataId, shape, dtype };
  }

  /** For a tensor of the runtime, which the caller may release at any time afterwards. */
  constant(id: number, spec: TensorSpec): Operand {
    return this.adopt(this.runtime.retain(id), spec);
  }

  upload(values: ArrayLike<number>, shape: number[], dtype: NumericType): Operand {
    const length = arrayLength(checkedSize(shape), dtype);
    if (values.length !== length) {
      throw new Error(`a tensor of ${length} values cannot be made from ${values.length}`);
    }
    return this.adopt(this.runtime.create(values, length, dtype), { shape, dtype });
  }

  /** Uploads bytes as they lie, as `rows` rows of int32. Zeros fill the last word of each row. */
  uploadWords(bytes: Uint8Array, rows: number): Operand {
    const length = bytes.length / Math.max(rows, 1);
    const shape = [rows, Math.ceil(length / 4)];
    const id = this.runtime.createBytes(4 * checkedSize(shape), (target) => {
      if (length % 4 === 0) return target.set(bytes);
      target.fill(0);
      for (let row = 0; row < rows; row++) {
        target.set(bytes.subarray(row * length, (row + 1) * length), 4 * row * shape[1]);
      }
    });
    return this.adopt(id, { shape, dtype: 'int32' });
  }

  isConstant({ dataId }: Operand): boolean {
    return (dataId as Value).isConstant;
  }

  run(op: Op, inputs: readonly Operand[], output: TensorSpec, params?: readonly number[]): Operand {
    return this.runMany(op, inputs, [output], params)[0];
  }

  /** An input whose values the op checks must be a constant, except for the indices of a reindex. */
  runMany(
    op: Op,
    inputs: readonly Operand[],
    outputs: readonly TensorSpec[],
    params: readonly number[] = [],
  ): Operand[] {
    for (const { shape } of outputs) checkedSize(shape);
    const checked = this.runtime.checkedInputs(op);
    const ids = inputs.map((input, index) => {
      const isChecked = index < 32 && (checked >> index) & 1;
      return isChecked && (op !== Op.reindex || this.isConstant(input)) ? this.idOf(input) : 0;
    });
    this.runtime.check(op, inputs, ids, outputs, params);
    const isConstant = inputs.every((input) => this.isConstant(input));
    const results = outputs.map(({ shape, dtype }) => ({ dataId: { isConstant }, shape, dtype }));
    (isConstant ? this.constantOps : this.ops).push({
      op,
      inputs: inputs.map(({ dataId }) => dataId),
      outputs: results.map(({ dataId }) => dataId),
      inputSpecs: inputs.map(specOf),
      outputSpecs: outputs.map(specOf),
      params: [...params],
      kernelName: this.kernelName,
    });
    return results;
  }

  /** The tensor of a constant, which may be pending. It lives until `dispose`, unless retained. */
  idOf(operand: Operand): number {
    if (!this.isConstant(operand)) throw new Error('an input must be a constant, but is computed');
    if (!this.ids.has(operand.dataId)) this.compute([operand.dataId]);
    return this.ids.get(operand.dataId) as number;
  }

  /** The values of a constant. */
  read(operand: Operand): TypedArray {
    const dtype = operand.dtype as NumericType;
    const length = arrayLength(checkedSize(operand.shape), dtype);
    return this.runtime.read(this.idOf(operand), 0, length, dtype);
  }

  /** Leaves out the ops that the outputs do not need. The program outlives the builder. */
  build(operands: readonly Operand[]): Program {
    const outputs = operands.map(({ dataId }) => dataId);
    const ops = neededOps(this.ops, outputs);
    const used = new Set([...ops.flatMap(({ inputs }) => inputs), ...outputs]);
    const fixed = [...used].filter((value) => (value as Value).isConstant);
    this.compute(fixed);
    const constants = new Map(fixed.map((value) => [value, this.ids.get(value) as number]));
    return new Program(this.runtime, { ops, inputs: this.inputs, constants, outputs });
  }

  dispose(): void {
    for (const id of this.ids.values()) this.runtime.release(id);
    this.ids.clear();
  }

  private adopt(id: number, { shape, dtype }: TensorSpec): Operand {
    const dataId = { isConstant: true };
    this.ids.set(dataId, id);
    return { dataId, shape, dtype };
  }

  /** Queues the work for these constants, and keeps none of the results on the way to them. */
  protected compute(wanted: readonly object[]): void {
    const { runtime, ids } = this;
    const missing = wanted.filter((value) => !ids.has(value));
    const ops = neededOps(this.constantOps, missing, ({ outputs }) =>
      outputs.every((value) => ids.has(value)),
    );
    const made = new Map<object, number>();
    const idOf = (value: object) => (ids.get(value) ?? made.get(value)) as number;
    try {
      for (const { op, inputs, outputs, inputSpecs, outputSpecs, params } of ops) {
        const results = runtime.submit(op, inputSpecs, inputs.map(idOf), outputSpecs, params);
        for (const [index, value] of outputs.entries()) made.set(value, results[index]);
      }
      for (const value of missing) ids.set(value, runtime.retain(idOf(value)));
    } finally {
      for (const id of made.values()) runtime.release(id);
    }
  }
}
