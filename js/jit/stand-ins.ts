// Tensors share data ids freely: an argument may be a clone of a weight, and a variable starts as
// its initial value. To tell them apart, each has a data id of its own while a call is recorded.
import { engine, type Tensor, type Variable } from '@tensorflow/tfjs-core';
import type { Entry, Store } from '../tfjs/store.js';

/** A tensor that no scope disposes. It takes over one reference to the data. */
function holderOf(dataId: object, { shape, dtype }: Tensor): Tensor {
  const holder = engine().makeTensorFromTensorInfo({ dataId, shape, dtype });
  holder.kept = true;
  return holder;
}

function aliasOf(store: Store, tensor: Tensor): Tensor {
  const entry = store.get(tensor.dataId);
  const alias = store.alias(entry);
  alias.original = entry.original ?? tensor.dataId;
  return holderOf(alias, tensor);
}

/** What a recorded function gets for an argument. If it stores that, it later finds the original. */
export class ArgumentStandIn {
  readonly tensor: Tensor;
  readonly entry: Entry;
  private holder: Tensor | null;

  constructor(
    store: Store,
    readonly original: Tensor,
  ) {
    this.holder = aliasOf(store, original);
    this.entry = this.holder.dataId as Entry;
    const { id } = this.holder;
    this.tensor = new Proxy(original, {
      get: (_, name) => {
        if (name === 'dispose') return () => original.dispose();
        if (name === 'id') return id;
        return name === 'dataId' ? (this.holder ?? original).dataId : Reflect.get(original, name);
      },
    });
  }

  end(): void {
    this.holder?.dispose();
    this.holder = null;
  }
}

export class VariableStandIn {
  readonly entry: Entry;
  private readonly holder: Tensor;
  private readonly before: Tensor;

  constructor(
    store: Store,
    readonly variable: Variable,
  ) {
    store.get(variable.dataId).refCount++;
    this.before = holderOf(variable.dataId, variable);
    this.holder = aliasOf(store, variable);
    this.entry = this.holder.dataId as Entry;
    variable.assign(this.holder);
  }

  get isAssigned(): boolean {
    return this.variable.dataId !== this.entry;
  }

  /** `isCurrent` is false if the function has left another backend in use. */
  end(isCurrent: boolean): void {
    if (isCurrent && !this.isAssigned && !this.variable.isDisposed) {
      this.variable.assign(this.before);
    }
    this.holder.dispose();
    this.before.dispose();
  }
}
