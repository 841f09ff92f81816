// A training step assigns its variables before it has run. If it then runs out of memory, they get
// back the values that they had, as they would have kept them on a backend that throws at the op.
import { engine, type Variable } from '@tensorflow/tfjs-core';
import type { Runtime } from '../runtime/runtime.js';
import type { DataId, Entry, Store } from './store.js';

const allVariables = () => Object.values(engine().registeredVariables);

/** To a backend, an assignment is the release of one data id and then a reference to another. */
export class Variables {
  private readonly owners = new WeakMap<DataId, Variable>();
  /** The variable that has just released its value, and that value. */
  private changing: { variable: Variable | undefined; entry: Entry } | undefined;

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
    if (!entry?.isVariable) return;
    if (this.owners.get(dataId)?.dataId !== dataId) {
      for (const variable of allVariables()) this.owners.set(variable.dataId, variable);
    }
    this.changing = { variable: this.owners.get(dataId), entry };
    this.runtime.retire(entry.id);
  }

  /** The engine takes such a reference only for a variable, a new one or one that is assigned. */
  referring(dataId: DataId): void {
    const { changing } = this;
    const entry = this.store.get(dataId);
    this.changing = undefined;
    if (changing?.variable?.dataId === dataId) {
      changing.entry.isVariable = false;
      this.owners.set(dataId, changing.variable);
      this.runtime.succeed(entry.id);
    }
    entry.isVariable = true;
  }

  /** Returns whether any variable had a value that could not be computed, and has its former one. */
  private restore(): boolean {
    let hasRestored = false;
    for (const variable of allVariables()) {
      const entry = this.store.find(variable.dataId);
      const id = entry?.isVariable ? this.runtime.claimFormer(entry.id) : 0;
      if (id === 0) continue;
      const { shape, dtype, size } = variable;
      const dataId = this.store.add(dtype, size, id);
      const former = engine().makeTensorFromTensorInfo({ dataId, shape, dtype });
      variable.assign(former);
      former.dispose();
      hasRestored = true;
    }
    return hasRestored;
  }
}
