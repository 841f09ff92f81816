// Lets a decoder's cache grow in place. Once it has grown it is stored with its length as the first
// axis, so each token's concatenation only adds to its end, and becomes an append.
import { Op } from '../../generated/ops.js';
import * as ops from '../../ops/index.js';
import { type Operand, sameShape, sizeOf, type TensorSpec } from '../../ops/index.js';
import { dtypeOf } from '../types.js';
import { TransposeSinker } from './transposes.js';
import type { Tensor } from './values.js';

/** A concatenation that starts with the cache in this place among the given tensors. */
interface Growth {
  readonly place: number;
  readonly axis: number;
  readonly shape: number[];
}

const axisFirst = ({ length }: readonly number[], axis: number) =>
  Array.from({ length }, (_, at) => (at === 0 ? axis : at - Number(at <= axis)));

export class CacheBuilder extends TransposeSinker {
  /** All three go by data id. */
  private readonly caches = new Map<object, { place: number; shape: number[] }>();
  private readonly appendable = new Set<object>();
  private readonly growths = new Map<object, Growth>();

  inputFor(tensor: Tensor, place: number): Operand {
    const x = this.inOrder(tensor, (spec) => {
      const stored = this.input(spec);
      if (tensor.cache && tensor.leadingAxis !== undefined) this.appendable.add(stored.dataId);
      return stored;
    });
    if (tensor.cache) this.caches.set(x.dataId, { place, shape: x.shape });
    return x;
  }

  growthOf({ dataId, shape }: Operand): Growth | undefined {
    const growth = this.growths.get(dataId);
    return growth && sameShape(growth.shape, shape) ? growth : undefined;
  }

  withAxisFirst(x: Operand, axis = 0): Operand {
    return axis === 0 ? x : ops.transpose(this, x, axisFirst(x.shape, axis));
  }

  override run(op: Op, inputs: readonly Operand[], output: TensorSpec, params?: readonly number[]) {
    const result = super.run(op, inputs, output, params);
    const cache = op === Op.concat && this.caches.get(inputs[0].dataId);
    if (cache && params && sameShape(cache.shape, inputs[0].shape))
      this.growths.set(result.dataId, { place: cache.place, axis: params[0], shape: output.shape });
    return result;
  }

  /** Here a concatenation has been moved onto the tensors as they are stored. */
  override runMany(
    op: Op,
    inputs: readonly Operand[],
    outputs: readonly TensorSpec[],
    params: readonly number[] = [],
  ) {
    const appends =
      op === Op.concat &&
      inputs.length === 2 &&
      this.appendable.has(inputs[0].dataId) &&
      sizeOf(outputs[0].shape.slice(0, params[0])) === 1;
    return super.runMany(appends ? Op.append : op, inputs, outputs, params);
  }

  /** The tensor in the order of its shape. `operandFor` makes an operand of it as it is stored. */
  protected inOrder(
    { shape, type, leadingAxis }: Tensor,
    operandFor: (stored: TensorSpec) => Operand,
  ): Operand {
    const dtype = dtypeOf(type);
    if (!leadingAxis) return operandFor({ shape, dtype });
    const order = axisFirst(shape, leadingAxis);
    const stored = operandFor({ shape: order.map((axis) => shape[axis]), dtype });
    return ops.transpose(
      this,
      stored,
      order.map((_, axis) => order.indexOf(axis)),
    );
  }
}
