import { Option, PlanDetail, type Statistic, Status } from '../generated/backend.js';
import type { Op } from '../generated/ops.js';
import type { WasmInstance } from '../loader/instance.js';
import type { WasmExports } from './abi.js';
import { withNames } from './labels.js';
import { outputIdsOf, writeRecord } from './record.js';
import { arrayTypes, type TensorSpec, type TypedArray } from './tensor.js';
import { guardAgainstTraps } from './traps.js';

/** Smaller arrays fill gaps in the host's heap, and larger ones lie outside it. */
const anchorBytes = { least: 32 << 10, most: 32 << 20 };

type ArrayDtype = keyof typeof arrayTypes;

const unlimitedCycles = 2 ** 32 - 1;

/** The one place that calls wasm, and turns a status into an Error. */
export class Runtime {
  private readonly wasm: WasmExports;
  private record: Int32Array = new Int32Array(0);
  private recordAddress = 0;
  private recordCapacity = 0;
  private printing: boolean | 'times' = false;
  /** Of the latest call that returned one. */
  private lastStatus: Status = Status.ok;
  /** How many holders a tensor has besides its first. */
  private readonly otherHolders = new Map<number, number>();
  /** How much a printed plan says. Tests and benchmarks ask for more, to learn what they can switch. */
  planDetail = PlanDetail.takenPaths;
  /** False once the backend has been removed. */
  isRunning = true;
  /**
   * The latest large result, which is never looked at. If a collection frees every result, glibc
   * returns their pages to the system, and each later read takes twice as long to fault them back.
   */
  heapAnchor: TypedArray | null = null;

  /** Called when work has run out of memory, as that is reported. Its text is added to the error. */
  afterFailedWork = () => '';

  constructor(private readonly instance: WasmInstance) {
    this.wasm = guardAgainstTraps(instance.exports);
  }

  /** Copies values into a new tensor, and returns its id. `length` counts array items. */
  create(values: ArrayLike<number> | null, length: number, dtype: ArrayDtype): number {
    const ArrayType = arrayTypes[dtype];
    const bytes = length * ArrayType.BYTES_PER_ELEMENT;
    if (bytes >= 2 ** 32) throw new Error(`out of memory: ${bytes} bytes exceed the 4 GB heap`);
    const id = this.wasm.tfx_tensor_create(bytes);
    if (id === 0) throw this.error();
    const target = this.view(id, 0, length, dtype);
    if (values === null) target.fill(0);
    else if (dtype !== 'bool') target.set(values);
    // tfjs passes a caller's Uint8Array as it is, and kernels rely on 0 or 1.
    else for (let i = 0; i < length; i++) target[i] = values[i] ? 1 : 0;
    return id;
  }

  /** Makes a uint8 tensor, which `fill` must write in full, without a call to the runtime. */
  createBytes(length: number, fill: (bytes: Uint8Array) => void): number {
    const id = this.wasm.tfx_tensor_create(length);
    if (id === 0) throw this.error();
    try {
      fill(this.view(id, 0, length, 'uint8') as Uint8Array);
      return id;
    } catch (error) {
      this.release(id);
      throw error;
    }
  }

  /** Bytes are read as the int32 values that they stand for. */
  read(id: number, start: number, end: number, dtype: ArrayDtype): TypedArray {
    // Unlike slice, the constructor does not first fill the copy with zeros.
    const copy = new arrayTypes[dtype === 'uint8' ? 'int32' : dtype](
      this.view(id, start, end, dtype),
    );
    if (copy.byteLength >= anchorBytes.least && copy.byteLength <= anchorBytes.most) {
      this.heapAnchor = copy;
    }
    return copy;
  }

  readInto(id: number, target: TypedArray, dtype: ArrayDtype): void {
    target.set(this.view(id, 0, target.length, dtype));
  }

  /** Lets the cache keep packed copies of the tensor. */
  markConstant(id: number): void {
    this.wasm.tfx_tensor_mark_constant(id);
  }

  /** Makes the tensor outlive one more `release`. */
  retain(id: number): number {
    this.otherHolders.set(id, (this.otherHolders.get(id) ?? 0) + 1);
    return id;
  }

  release(id: number): void {
    const others = this.otherHolders.size > 0 ? this.otherHolders.get(id) : undefined;
    if (others === undefined) this.wasm.tfx_tensor_release(id);
    else if (others > 1) this.otherHolders.set(id, others - 1);
    else this.otherHolders.delete(id);
  }

  /** Records one op, and returns the ids of its outputs. */
  submit(
    op: Op,
    inputs: readonly TensorSpec[],
    inputIds: readonly number[],
    outputs: readonly TensorSpec[],
    params: readonly number[],
  ): number[] {
    const length = this.encode(op, inputs, inputIds, outputs, params);
    this.expectOk(this.wasm.tfx_record(this.recordAddress, length));
    return outputIdsOf(this.reserveRecord(length), length - params.length, outputs);
  }

  /** Checks an op, and queues nothing. Only the inputs whose values it checks need an id. */
  check(...record: Parameters<Runtime['submit']>): void {
    const length = this.encode(...record);
    this.expectOk(this.wasm.tfx_check(this.recordAddress, length));
  }

  /** As `check`, but returns the error that the op's input causes, or null. */
  faultIn(...record: Parameters<Runtime['submit']>): Error | null {
    try {
      this.check(...record);
      return null;
    } catch (error) {
      if (this.lastStatus !== Status.badInput) throw error;
      return error as Error;
    }
  }

  /** Queues a program, and returns the ids of its outputs. See tfx_replay. */
  replay(program: number, inputIds: Int32Array, outputCount: number, valueCount: number): number[] {
    this.reserveRecord(valueCount).set(inputIds);
    this.expectOk(this.wasm.tfx_replay(program, this.recordAddress));
    const written = this.reserveRecord(valueCount);
    const ids: number[] = [];
    for (let i = 0; i < outputCount; i++) ids.push(written[inputIds.length + i]);
    return ids;
  }

  /** A bit for each input whose values `submit` checks. */
  checkedInputs(op: Op): number {
    return this.wasm.tfx_checked_inputs(op);
  }

  beforeOp(beginsCall: boolean): void {
    this.wasm.tfx_before_op(Number(beginsCall));
    if (this.printing) this.printPlans();
  }

  /** Computes all that is pending, and throws if any of it fails for the first time. */
  flush(): void {
    this.expectOk(this.wasm.tfx_flush());
  }

  /** Computes the tensor if it is pending. */
  compute(id: number): void {
    this.view(id, 0, 0, 'bool');
  }

  isPending(id: number): boolean {
    return this.wasm.tfx_tensor_poll(id) !== Status.ok;
  }

  /** Makes `advance` work towards this tensor. */
  request(id: number): void {
    this.expectOk(this.wasm.tfx_tensor_request(id));
  }

  /** Returns whether a requested tensor is computed, and throws if that has failed. */
  poll(id: number): boolean {
    const status = this.wasm.tfx_tensor_poll(id);
    if (status === Status.unfinished) return false;
    this.expectOk(status);
    return true;
  }

  /** Runs pending work for at most about this many cycles, and returns whether any is left. */
  advance(cycles: number): boolean {
    const status = this.wasm.tfx_advance(Math.min(cycles, unlimitedCycles));
    if (this.printing) this.printPlans();
    return status === Status.unfinished;
  }

  /** These three keep a variable's former value. See tfx_tensor_retire. */
  retire(id: number): void {
    this.wasm.tfx_tensor_retire(id);
  }

  succeed(id: number): void {
    this.wasm.tfx_tensor_succeed(id);
  }

  claimFormer(id: number): number {
    return this.wasm.tfx_tensor_claim_former(id);
  }

  /** For tests and benchmarks: see tfx_set_switches. */
  setSwitches(text: string): void {
    const { buffer, byteOffset } = this.reserveRecord(text.length + 1);
    new Uint8Array(buffer, byteOffset).set([...text, '\0'].map((letter) => letter.charCodeAt(0)));
    this.wasm.tfx_set_switches(byteOffset);
  }

  /** With 'times', a plan is printed when it has run, with the time and the rate of each step. */
  setPlanPrinting(printing: boolean | 'times'): void {
    if (printing === this.printing) return;
    this.printing = printing;
    const detail = printing === 'times' ? PlanDetail.timedSteps : this.planDetail;
    this.setOption(Option.describePlans, printing ? detail : PlanDetail.noPlans);
  }

  setOption(option: Option, value: number): void {
    this.wasm.tfx_set_option(option, value);
  }

  statistic(statistic: Statistic): number {
    return this.wasm.tfx_statistic(statistic) >>> 0;
  }

  get heapBytes(): number {
    return this.instance.memory.buffer.byteLength;
  }

  dispose(): void {
    this.isRunning = false;
    this.heapAnchor = null;
    this.wasm.tfx_reset();
    this.instance.stop();
  }

  /** Puts a record in the buffer, and returns its length. Measuring it first would cost every op. */
  private encode(
    op: Op,
    inputs: readonly TensorSpec[],
    inputIds: readonly number[],
    outputs: readonly TensorSpec[],
    params: readonly number[],
  ): number {
    const length = writeRecord(this.record, op, inputs, inputIds, outputs, params);
    if (length <= this.record.length) return length;
    return writeRecord(this.reserveRecord(length), op, inputs, inputIds, outputs, params);
  }

  /** Growth detaches a view of unshared memory, whose length then reads 0. */
  private reserveRecord(length: number): Int32Array {
    if (length <= this.record.length) return this.record;
    if (length > this.recordCapacity) {
      const capacity = Math.max(1024, 2 * length);
      const address = this.wasm.tfx_record_buffer(capacity) >>> 0;
      if (address === 0) throw this.error();
      this.recordAddress = address;
      this.recordCapacity = capacity;
    }
    const { buffer } = this.instance.memory;
    this.record = new Int32Array(buffer, this.recordAddress, this.recordCapacity);
    return this.record;
  }

  private view(id: number, start: number, end: number, dtype: ArrayDtype): TypedArray {
    const address = this.wasm.tfx_tensor_data(id) >>> 0;
    if (this.printing) this.printPlans();
    if (address === 0) throw this.error(Status.outOfMemory);
    const ArrayType = arrayTypes[dtype];
    const first = address + start * ArrayType.BYTES_PER_ELEMENT;
    return new ArrayType(this.instance.memory.buffer, first, end - start);
  }

  /** Decodes the ASCII text that ends at the first zero byte. */
  private text(address: number): string {
    const bytes = new Uint8Array(this.instance.memory.buffer, address);
    return String.fromCharCode(...bytes.subarray(0, bytes.indexOf(0)));
  }

  /** Each line ends in a zero byte, and an empty line ends the text. */
  private printPlans(): void {
    const lines: string[] = [];
    let address = this.wasm.tfx_take_plan_text() >>> 0;
    for (let line = this.text(address); line !== ''; line = this.text(address)) {
      lines.push(line.trimEnd());
      address += line.length + 1;
    }
    if (lines.length > 0) console.log(withNames(lines.join('\n')));
  }

  private expectOk(status: Status): void {
    if (this.printing) this.printPlans();
    this.lastStatus = status;
    if (status !== Status.ok) throw this.error(status);
  }

  private error(status?: Status): Error {
    const { buffer } = this.instance.memory;
    const [message, ...values] = new Int32Array(buffer, this.wasm.tfx_error() >>> 0, 6);
    const cause = this.text(message >>> 0).replace(/%d/g, () => String(values.shift()));
    return new Error(status === Status.outOfMemory ? cause + this.afterFailedWork() : cause);
  }
}
