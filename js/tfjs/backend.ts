import {
  type BackendTimingInfo,
  type DataType,
  engine,
  env,
  KernelBackend,
  type MemoryInfo,
  util,
} from '@tensorflow/tfjs-core';
import { Option, Statistic } from '../generated/backend.js';
import type { Variant, WasmInstance } from '../loader/instance.js';
import { checkedSize } from '../runtime/limits.js';
import { Runtime } from '../runtime/runtime.js';
import { Scheduler, type YieldPolicy } from '../runtime/scheduler.js';
import { Context } from './context.js';
import { largeTilesFlag, splitFlag, wantedTileWidth, yieldingFlag } from './flags.js';
import { type DataId, Store, type Values } from './store.js';
import { Variables } from './variables.js';

/** What `tf.memory()` reports beside the engine's own counts, while this backend is in use. */
interface WasmMemoryInfo {
  unreliable: boolean;
  /** The size of the wasm memory, which never shrinks. */
  heapBytes: number;
  /** Tensor values in that memory now. A pending tensor has none yet. */
  tensorBytes: number;
  /** The most that `tensorBytes` has been since the previous call. */
  peakTensorBytes: number;
  /** Packed weights and plans. */
  cacheBytes: number;
  pendingOps: number;
}

declare module '@tensorflow/tfjs-core' {
  function memory(): MemoryInfo & WasmMemoryInfo;
}

/** Browsers coarsen their clocks, but work that ran never took no time at all. */
const shortestTimeMs = 1e-6;

const yieldPolicy: YieldPolicy = {
  isEnabled: () => env().getBool(yieldingFlag),
  // Other code must not make tensors in a scope that the reader has open.
  mayYield: () => env().getBool(yieldingFlag) && engine().state.scopeStack.length === 0,
};

export class BackendWasm extends KernelBackend {
  /** The instruction set in use. */
  readonly variant: Variant;
  /** @internal */
  readonly context: Context;
  private readonly runtime: Runtime;
  private readonly store: Store;
  private readonly scheduler: Scheduler;
  private readonly variables: Variables;
  private openTimers = 0;

  /** @internal */
  constructor(instance: WasmInstance) {
    super();
    this.variant = instance.variant;
    this.runtime = new Runtime(instance);
    this.runtime.setOption(Option.splitEveryOp, Number(env().getBool(splitFlag)));
    this.runtime.setOption(Option.largeTiles, Number(env().getBool(largeTilesFlag)));
    this.runtime.setOption(Option.tileWidth, wantedTileWidth());
    this.store = new Store(this.runtime, this, engine());
    this.scheduler = new Scheduler(this.runtime, yieldPolicy);
    this.variables = new Variables(this.runtime, this.store);
    this.context = new Context(this.runtime, this.store, this.scheduler);
  }

  override write(values: Values | null, shape: number[], dtype: DataType): DataId {
    return this.store.write(values ?? null, checkedSize(shape, dtype), dtype);
  }

  /**
   * As `write`, for int32 values from 0 to 255 that `fill` puts straight into the heap.
   * @internal
   */
  writeBytes(shape: number[], fill: (bytes: Uint8Array) => void): DataId {
    return this.store.writeBytes(checkedSize(shape), fill);
  }

  override move(
    dataId: DataId,
    values: Values | null,
    shape: number[],
    dtype: DataType,
    refCount: number,
  ): void {
    this.store.adopt(dataId, this.store.write(values, checkedSize(shape, dtype), dtype), refCount);
  }

  override async read(dataId: DataId): Promise<Values> {
    const entry = this.store.get(dataId);
    const computed = this.context.compute(entry);
    return computed ? this.store.readAfter(entry, computed) : this.store.read(dataId);
  }

  /** With a range, reads only the elements from `start` up to `end`. */
  override readSync(dataId: DataId, start?: number, end?: number): Values {
    return this.store.read(dataId, start, end);
  }

  override disposeData(dataId: DataId, force = false): boolean {
    this.variables.releasing(dataId);
    return this.store.release(dataId, force);
  }

  override incRef(dataId: DataId): void {
    this.store.get(dataId).refCount++;
    this.variables.referring(dataId);
  }

  override refCount(dataId: DataId): number {
    return this.store.find(dataId)?.refCount ?? 0;
  }

  override numDataIds(): number {
    return this.store.size;
  }

  override memory(): WasmMemoryInfo {
    return {
      unreliable: false,
      heapBytes: this.runtime.heapBytes,
      tensorBytes: this.runtime.statistic(Statistic.tensorBytes),
      peakTensorBytes: this.runtime.statistic(Statistic.peakTensorBytes),
      cacheBytes: this.runtime.statistic(Statistic.cacheBytes),
      pendingOps: this.runtime.statistic(Statistic.pendingOps),
    };
  }

  /** Not async: the profiler needs an error in `work` to be thrown, not to reject. */
  override time(work: () => void): Promise<BackendTimingInfo> {
    // A failure of earlier work is for its own reads to report.
    while (this.runtime.advance(Infinity));
    const start = util.now();
    this.runtime.setOption(Option.computeUnread, ++this.openTimers);
    try {
      work();
    } finally {
      this.runtime.setOption(Option.computeUnread, --this.openTimers);
    }
    this.runtime.flush();
    return Promise.resolve({ kernelMs: Math.max(util.now() - start, shortestTimeMs) });
  }

  override floatPrecision(): 32 {
    return 32;
  }

  override dispose(): void {
    this.store.close();
    this.scheduler.close();
    this.runtime.dispose();
  }
}
