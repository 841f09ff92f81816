// A training step assigns its variables before it has run. If it then runs out of memory, they get
// back the values that they had, as they would have kept them on a backend that throws at the op.
// They also refuse the result of a replay that had a bad index.
import { engine, type Variable } from '@tensorflow/tfjs-core';
import type { Runtime } from '../runtime/runtime.js';
import type { DataId, Entry, Store } from './store.js';

const allVariables = () => Object.values(engine().state.registeredVariables);
/** Every later tensor has a higher id. */
export const nextTensorId = () =>
  (engine() as unknown as { nextTensorId(): number }).nextTensorId();

/**
 * To a backend, an assignment is the release of one data id and then a reference to another. A new
 * variable differs in that it takes a tensor id in between.
 */
export class Variables {
  /** The retired values that are stored as bytes, by id. */
  private readonly retiredBytes = new Set<number>();
  /** The value that a variable may just have released. */
  private released: { entry: Entry; tensorId: number } | undefined;
  /** While any late check is open, that value is kept here. */
  private heldBack: Entry | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly store: Store,
  ) {
    runtime.afterFailedWork = () =>
      this.restore()
        ? '. The variables that this work was to assign keep their earlier values'
        : '';
  }

  /** Before any release by the engine. */
  releasing(dataId: DataId): void {
    const entry = this.store.find(dataId);
    this.released = undefined;
    if (this.heldBack) this.dropHeldBack();
    if (!entry?.isVariable || entry.dtype === 'string') return;
    this.released = { entry, tensorId: nextTensorId() };
    if (!this.store.lateChecks.isEmpty) this.heldBack = this.store.alias(entry);
    if (entry.dtype === 'uint8') this.retiredBytes.add(entry.id);
    else this.retiredBytes.delete(entry.id);
    this.runtime.retire(entry.id);
  }

  /** The engine takes such a reference only for a variable, a new one or one that is assigned. */
  referring(dataId: DataId): void {
    const { released } = this;
    const entry = this.store.get(dataId);
    const isAssignment =
      released?.entry.size === entry.size && nextTensorId() === released.tensorId + 1;
    this.released = undefined;
    if (!this.store.lateChecks.isEmpty) this.verify(entry, isAssignment);
    if (isAssignment) this.runtime.succeed(entry.id);
    if (this.heldBack) this.dropHeldBack();
    entry.isVariable = true;
    this.store.markConstant(entry);
  }

  private dropHeldBack(): void {
    this.store.release(this.heldBack as Entry);
    this.heldBack = undefined;
  }

  /** If the entry fails, the variable that has just taken it gets its value back, or is disposed if new. */
  private verify(entry: Entry, isAssignment: boolean): void {
    const { heldBack, store } = this;
    try {
      store.lateChecks.verify(entry);
    } catch (error) {
      const variable = allVariables().find(({ dataId }) => dataId === entry);
      if (variable && heldBack && isAssignment) this.assign(variable, store.alias(heldBack));
      else variable?.dispose();
      throw error;
    }
  }

  /** Takes over the reference to `dataId`. */
  private assign(variable: Variable, dataId: Entry): void {
    const { shape, dtype } = variable;
    const value = engine().makeTensorFromTensorInfo({ dataId, shape, dtype });
    variable.assign(value);
    value.dispose();
  }

  /** Returns whether any variable had a value that could not be computed, and has its former one. */
  private restore(): boolean {
    let hasRestored = false;
    for (const variable of allVariables()) {
      const entry = this.store.find(variable.dataId);
      const id = entry?.isVariable ? this.runtime.claimFormer(entry.id) : 0;
      if (id === 0) continue;
      const dtype = this.retiredBytes.has(id) ? 'uint8' : variable.dtype;
      this.assign(variable, this.store.add(dtype, variable.size, id));
      hasRestored = true;
    }
    return hasRestored;
  }
}
