import { type DataType, engine, type TensorInfo, type TypedArray } from '@tensorflow/tfjs-core';
import { Fn, Op } from '../generated/ops.js';
import { elementwiseParams } from '../generated/params.js';
import { version } from '../generated/version.js';
import { apply, type Context as OpContext, reshaped } from '../ops/index.js';
import { checkedSize } from '../runtime/limits.js';
import type { Runtime } from '../runtime/runtime.js';
import type { Scheduler } from '../runtime/scheduler.js';
import type { NumericType, TensorSpec } from '../runtime/tensor.js';
import { asBytes, asInt32, keepsBytes, readsBytes } from './bytes.js';
import { defers, printsPlans } from './flags.js';
import type { Int8Request } from './precision.js';
import type { DataId, Entry, Store, Values } from './store.js';
import { movingOps, overStrings } from './strings.js';

const noParams: readonly number[] = [];

/**
 * What a kernel may do. Every tensor that it makes is a temporary unless it returns it, so a
 * kernel disposes nothing and leaks nothing, even when it throws.
 */
export class Context implements OpContext {
  readonly xnnpackVersion = version;
  readonly int8Requests = new Set<Int8Request>();
  private readonly temporaries: DataId[] = [];
  private outermostScope: number | undefined;

  constructor(
    readonly runtime: Runtime,
    readonly store: Store,
    readonly scheduler: Scheduler,
  ) {}

  run(op: Op, inputs: readonly TensorInfo[], output: TensorSpec, params = noParams): TensorInfo {
    if (output.dtype === 'string' && movingOps.has(op))
      return this.moveStrings(op, inputs, output, params);
    return this.runMany(op, inputs, [output], params)[0];
  }

  runMany(
    op: Op,
    inputs: readonly TensorInfo[],
    outputs: readonly TensorSpec[],
    params = noParams,
  ): TensorInfo[] {
    // Every op comes through here, and plain loops are a good deal faster than `map`.
    const entries = new Array<Entry>(inputs.length);
    const inputIds = new Array<number>(inputs.length);
    for (let i = 0; i < inputs.length; i++) {
      entries[i] = this.entryOf(inputs[i]);
      inputIds[i] = this.store.use(entries[i]);
      if (entries[i].dtype !== inputs[i].dtype && entries[i].dtype === 'uint8') {
        return this.runOnBytes(op, inputs, outputs, params);
      }
    }
    const sizes = new Array<number>(outputs.length);
    for (let i = 0; i < outputs.length; i++) sizes[i] = checkedSize(outputs[i].shape);
    const ids = this.runtime.submit(op, inputs, inputIds, outputs, params);
    const results = new Array<TensorInfo>(outputs.length);
    for (let i = 0; i < outputs.length; i++) {
      const { shape, dtype } = outputs[i];
      const entry = this.store.add(dtype, sizes[i], ids[i]);
      results[i] = this.temporary(entry, shape);
    }
    this.store.observer?.ran(op, inputs, entries, results, params);
    return results;
  }

  /** Null values give zeros, or empty strings. complex64 values are interleaved. */
  upload(values: Values | ArrayLike<number> | null, shape: number[], dtype: DataType): TensorInfo {
    const entry = this.store.write(values as Values | null, checkedSize(shape, dtype), dtype);
    return this.temporary(entry, shape);
  }

  /** An int32 tensor that is stored as bytes. `fill` must write them all. */
  uploadBytes(shape: number[], fill: (bytes: Uint8Array) => void): TensorInfo {
    return asInt32(this.temporary(this.store.writeBytes(checkedSize(shape), fill), shape));
  }

  /** Computes the tensor if it is pending, so read only what decides a shape or validity. */
  read(tensor: TensorInfo): TypedArray {
    return this.store.read(tensor.dataId) as TypedArray;
  }

  /** As `read`, into an array of the tensor's dtype and size that the caller can reuse. */
  readInto(tensor: TensorInfo, target: TypedArray): void {
    const entry = this.entryOf(tensor);
    this.store.observer?.read(entry);
    this.runtime.readInto(entry.id, target, entry.dtype as NumericType);
  }

  /** As `Scheduler.compute`, for the values and for any indices that they are checked against. */
  compute(entry: Entry): Promise<unknown> | undefined {
    const computed = this.scheduler.compute(entry.id);
    const open = this.store.lateChecks.of(entry)?.filter(({ mustWait }) => mustWait);
    if (!open?.length) return computed;
    const waits = [computed, ...open.map(({ id }) => this.scheduler.compute(id))];
    return waits.some(Boolean) ? Promise.all(waits) : undefined;
  }

  /** Returns the tensor's own list, which must not be changed. */
  readStrings(tensor: TensorInfo): Uint8Array[] {
    return this.store.get(tensor.dataId).strings as Uint8Array[];
  }

  /** Returns the tensor that `make` gave when this was first called for the same data. */
  companionOf(tensor: TensorInfo, make: () => TensorInfo): TensorInfo {
    const entry = this.store.get(tensor.dataId);
    if (entry.companion === null) this.store.attach(entry, this.store.get(make().dataId));
    const companion = entry.companion as Entry;
    return { dataId: companion, shape: [companion.size], dtype: companion.dtype as DataType };
  }

  /** Starts a kernel or a replay, and returns the mark that ends it. */
  begin(): number {
    this.runtime.setPlanPrinting(printsPlans());
    // All that runs within one outermost scope, such as a tidy, is one call.
    const scope = engine().state.scopeStack[0]?.id;
    this.scheduler.beforeKernel(scope === undefined || scope !== this.outermostScope);
    this.outermostScope = scope;
    return this.temporaries.length;
  }

  /** Ends a kernel: gives each result a reference for the engine, and drops the temporaries. */
  commit(mark: number, results: readonly TensorInfo[]): void {
    for (const { dataId } of results) this.store.get(dataId).refCount++;
    this.discard(mark);
    if (defers()) return;
    try {
      this.runtime.flush();
    } catch (error) {
      for (const { dataId } of results) this.store.release(dataId);
      throw error;
    }
  }

  discard(mark: number): void {
    while (this.temporaries.length > mark) this.store.release(this.temporaries.pop() as DataId);
  }

  /**
   * On cpu and WebGL a cast that loses nothing shares its data, so data that came from there may be
   * stored in a narrower dtype than its tensor has.
   */
  private entryOf({ dataId, shape, dtype }: TensorInfo): Entry {
    const entry = this.store.get(dataId);
    this.store.lateChecks.verify(entry);
    if (entry.dtype === dtype || entry.dtype === 'uint8') return entry;
    const stored = { dataId, shape, dtype: entry.dtype };
    const widen = dtype === 'float32' ? Fn.toFloat : Fn.copy;
    return this.run(Op.elementwise, [stored], { shape, dtype }, elementwiseParams(widen, 0, 0))
      .dataId as Entry;
  }

  /** Runs an op again, with the dtypes in which its operands are stored. */
  private runOnBytes(
    op: Op,
    inputs: readonly TensorInfo[],
    outputs: readonly TensorSpec[],
    params: readonly number[],
  ): TensorInfo[] {
    const entries = inputs.map(({ dataId }) => this.store.get(dataId));
    const stored = inputs.map((input, index) => {
      if (entries[index].dtype !== 'uint8') return input;
      return readsBytes(op, index, entries) ? asBytes(input) : this.widened(input);
    });
    if (!keepsBytes(op, entries)) return this.runMany(op, stored, outputs, params);
    return this.runMany(op, stored, outputs.map(asBytes), params).map(asInt32);
  }

  /**
   * The copy stays with the bytes, or each lookup in a large picture would convert all of it. A
   * recording must see where a value comes from, and so gets a copy of its own.
   */
  private widened(tensor: TensorInfo): TensorInfo {
    const widen = () => apply(this, Fn.copy, [tensor], 'int32');
    return this.store.observer ? widen() : reshaped(this.companionOf(tensor, widen), tensor.shape);
  }

  private moveStrings(
    op: Op,
    inputs: readonly TensorInfo[],
    { shape }: TensorSpec,
    params: readonly number[],
  ): TensorInfo {
    return overStrings(this, inputs, (standIns) =>
      this.run(op, standIns, { shape, dtype: 'int32' }, params),
    );
  }

  private temporary(entry: Entry, shape: number[]): TensorInfo {
    this.temporaries.push(entry);
    return { dataId: entry, shape, dtype: entry.dtype as DataType };
  }
}
