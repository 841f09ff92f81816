// A training step assigns its variables before it has run. If it then runs out of memory, they get
// back the values that they had, as they would have kept them on a backend that throws at the op.
// They also refuse the result of a replay that had a bad index.
import { engine, type Variable } from '@tensorflow/tfjs-core';
import type { Runtime } from '../runtime/runtime.js';
import type { DataId, Entry, Store } from './store.js';

const allVariables = () => Object.values(engine().state.registeredVariables);
const ownerOf = ({ owner }: Entry) =>
  owner === null ? undefined : engine().state.registeredVariables[owner];

/** To a backend, an assignment is the release of one data id and then a reference to another. */
export class Variables {
  /** The variable that has just released its value, and that value. */
  private changing: { variable: Variable | undefined; entry: Entry } | undefined;
  /** While any late check is open, the value that a variable has released last. */
  private heldBack: { entry: Entry; holders: Variable[] } | undefined;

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
    if (entry && !this.store.lateChecks.isEmpty) this.holdBack(dataId, entry);
    if (!entry?.isVariable) return;
    if (ownerOf(entry)?.dataId !== dataId) {
      for (const variable of allVariables()) {
        const owned = this.store.find(variable.dataId);
        if (owned) owned.owner = variable.name;
      }
    }
    this.changing = { variable: ownerOf(entry), entry };
    this.runtime.retire(entry.id);
  }

  /** After any release by the engine. */
  released(): void {
    if (!this.heldBack || !this.store.lateChecks.isEmpty) return;
    this.store.release(this.heldBack.entry);
    this.heldBack = undefined;
  }

  /** The engine takes such a reference only for a variable, a new one or one that is assigned. */
  referring(dataId: DataId): void {
    const { changing } = this;
    const entry = this.store.get(dataId);
    this.changing = undefined;
    if (this.heldBack || !this.store.lateChecks.isEmpty) this.verify(entry);
    if (changing?.variable?.dataId === dataId) {
      changing.entry.isVariable = false;
      entry.owner = changing.variable.name;
      this.runtime.succeed(entry.id);
    }
    entry.isVariable = true;
  }

  private holdBack(dataId: DataId, entry: Entry): void {
    const { store } = this;
    if (entry.dtype === 'string' || !(entry.isVariable || entry.owner !== null)) return;
    if (this.heldBack) store.release(this.heldBack.entry);
    const holders = allVariables().filter((variable) => variable.dataId === dataId);
    this.heldBack = { entry: store.alias(entry), holders };
  }

  /** If the entry fails, the variable that has just taken it gets its value back, or is disposed if new. */
  private verify(entry: Entry): void {
    const { heldBack, store } = this;
    this.heldBack = undefined;
    try {
      store.lateChecks.verify(entry);
    } catch (error) {
      const variable = allVariables().find(({ dataId }) => dataId === entry) as Variable;
      if (heldBack?.holders.includes(variable)) this.assign(variable, store.alias(heldBack.entry));
      else variable?.dispose();
      throw error;
    } finally {
      if (heldBack) store.release(heldBack.entry);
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
      this.assign(variable, this.store.add(variable.dtype, variable.size, id));
      hasRestored = true;
    }
    return hasRestored;
  }
}
