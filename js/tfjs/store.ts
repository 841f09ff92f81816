import type {
  backend_util,
  DataMover,
  DataType,
  KernelBackend,
  TypedArray,
} from '@tensorflow/tfjs-core';
import type { Runtime } from '../runtime/runtime.js';
import type { NumericType, StoredType } from '../runtime/tensor.js';
import { arrayLength } from '../runtime/tensor.js';
import { LateChecks } from './late-checks.js';
import type { Observer } from './observer.js';

export type DataId = object;
export type Values = backend_util.BackendValues;

/** A tensor's storage. It is its own data id, which saves a table lookup at every use. */
export class Entry {
  refCount = 1;
  /** Asynchronous reads that are under way. They keep the values, but not the data id. */
  readCount = 0;
  /** How many more ops must take the values before they count as a constant. */
  usesUntilConstant = 2;
  /** Whether a variable has, or has had, these values. */
  isVariable = false;
  /** A tensor that was derived from these values, and dies with them. */
  companion: Entry | null = null;
  /** The data id that this one has replaced in a tensor, for the same values. */
  original: DataId | null = null;

  constructor(
    /** Its store's token. Null once the data is gone, or has moved to another backend. */
    public token: object | null,
    readonly dtype: StoredType,
    readonly size: number,
    /** The tensor in wasm, or 0 for strings, which stay on this side. */
    readonly id: number,
    public strings: Uint8Array[] | null,
  ) {}
}

/** Maps the engine's data ids to storage, and counts their references. */
export class Store {
  /** Data that came from another backend keeps the id that it had there. */
  private readonly moved = new WeakMap<DataId, Entry>();
  /** Stands for this store in entries, which would otherwise make every Tensor circular. */
  private readonly token = {};
  private closed = false;
  size = 0;
  observer: Observer | null = null;
  readonly lateChecks = new LateChecks();

  constructor(
    private readonly runtime: Runtime,
    private readonly owner: KernelBackend,
    private readonly mover: DataMover,
  ) {}

  find(dataId: DataId): Entry | undefined {
    // A later backend may be running in the same wasm memory.
    if (this.closed) return undefined;
    const entry =
      (dataId as Entry).token === this.token ? (dataId as Entry) : this.moved.get(dataId);
    return entry?.token === this.token ? entry : undefined;
  }

  /** Fetches the data from another backend if it lives there. */
  get(dataId: DataId): Entry {
    const entry = this.find(dataId);
    if (entry !== undefined) return entry;
    this.checkOpen();
    this.mover.moveData(this.owner, dataId);
    return this.moved.get(dataId) as Entry;
  }

  add(dtype: StoredType, size: number, id: number, strings: Uint8Array[] | null = null): Entry {
    this.size++;
    return new Entry(this.token, dtype, size, id, strings);
  }

  /** Null values give zeros, or empty strings. */
  write(values: Values | null, size: number, dtype: DataType): Entry {
    if (dtype === 'string') {
      // slice keeps the holes of a partly filled tf.buffer, which spreading would fill.
      const strings =
        (values as Uint8Array[] | null)?.slice(0, size) ?? Array(size).fill(new Uint8Array());
      return this.add(dtype, size, 0, strings);
    }
    const length = arrayLength(size, dtype);
    let numbers = values as TypedArray | null;
    if (numbers !== null && numbers.length < length) {
      throw new Error(`a tensor of ${length} values cannot be made from ${numbers.length}`);
    }
    // A custom kernel may hand over a longer array that it reuses.
    if (numbers !== null && numbers.length > length) numbers = numbers.slice(0, length);
    const id = this.runtime.create(numbers, length, dtype);
    const entry = this.add(dtype, size, id);
    this.markConstant(entry);
    this.observer?.wrote(entry, values as TypedArray | null);
    return entry;
  }

  /** For int32 values that are stored as bytes. `fill` must write them all. */
  writeBytes(size: number, fill: (bytes: Uint8Array) => void): Entry {
    const entry = this.add('uint8', size, this.runtime.createBytes(size, fill));
    this.observer?.wrote(entry, null);
    return entry;
  }

  markConstant(entry: Entry): void {
    entry.usesUntilConstant = 0;
    this.runtime.markConstant(entry.id);
  }

  /**
   * Returns the id of an op's input. TensorFlow.js does not say what is a weight, so uploads and
   * variables count as constants, and so does a result that is taken again once it is computed.
   */
  use(entry: Entry): number {
    const { id } = entry;
    if (entry.usesUntilConstant > 1) entry.usesUntilConstant--;
    else if (entry.usesUntilConstant === 1 && !this.runtime.isPending(id)) this.markConstant(entry);
    return id;
  }

  /** A new data id for the same numeric values, which lives and dies on its own. */
  alias({ dtype, size, id }: Entry): Entry {
    return this.add(dtype, size, this.runtime.retain(id));
  }

  adopt(dataId: DataId, entry: Entry, refCount: number): void {
    entry.refCount = refCount;
    this.moved.set(dataId, entry);
    this.observer?.adopted(entry);
  }

  /** Makes `companion` live as long as `entry`. The engine never learns of it. */
  attach(entry: Entry, companion: Entry): void {
    entry.companion = companion;
    companion.refCount++;
    this.size--;
  }

  /** Copies the elements from `start` up to `end`, or all of them. */
  read(dataId: DataId, start = 0, end?: number): Values {
    const entry = this.get(dataId);
    const { id, size, dtype, strings } = entry;
    const last = end ?? size;
    if (
      !Number.isInteger(start) ||
      !Number.isInteger(last) ||
      start < 0 ||
      start > last ||
      last > size
    ) {
      throw new Error(`the range from ${start} to ${end} is not within a tensor of ${size} values`);
    }
    this.observer?.read(entry);
    this.lateChecks.verify(entry);
    if (dtype === 'string') return (strings as Uint8Array[]).slice(start, last);
    return this.runtime.read(id, arrayLength(start, dtype), arrayLength(last, dtype), dtype);
  }

  /** Reads a numeric tensor once it is `computed`, even if it has been disposed by then. */
  async readAfter(entry: Entry, computed: Promise<unknown>): Promise<Values> {
    this.observer?.read(entry);
    entry.readCount++;
    try {
      await computed;
      this.checkOpen();
      this.lateChecks.verify(entry);
      const { id, size, dtype } = entry;
      return this.runtime.read(id, 0, arrayLength(size, dtype), dtype as NumericType);
    } finally {
      const wasLastUse = --entry.readCount === 0 && entry.token === null;
      if (wasLastUse && !this.closed) this.free(entry);
    }
  }

  /** Drops one reference, or all when forced. Returns whether the data is gone. */
  release(dataId: DataId, force = false): boolean {
    const entry = this.find(dataId);
    if (entry === undefined) return true;
    if (--entry.refCount > 0 && !force) return false;
    if (entry.id !== 0 && entry.readCount === 0) this.free(entry);
    if (entry.companion !== null) this.runtime.release(entry.companion.id);
    entry.token = entry.strings = entry.companion = null;
    this.size--;
    return true;
  }

  close(): void {
    this.closed = true;
    this.size = 0;
  }

  private free(entry: Entry): void {
    this.lateChecks.remove(entry);
    this.runtime.release(entry.id);
  }

  private checkOpen(): void {
    if (this.closed) throw new Error('the wasm backend that held this tensor has been removed');
  }
}
