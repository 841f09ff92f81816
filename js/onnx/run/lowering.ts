import { Fn, type Op } from '../../generated/ops.js';
import type { DataType, Operand, TensorSpec } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { NumericType, TypedArray } from '../../runtime/tensor.js';
import { type Edge, type Graph, inNode, type Node } from '../graph/graph.js';
import { segmentsOf } from '../graph/segments.js';
import { limits } from '../limits.js';
import type { Inputs, Result, Results } from '../operators/operator.js';
import { dtypeOf, int32 } from '../types.js';
import { CacheBuilder } from './caches.js';
import { type Constant, cacheIn, type Tensor, type Value } from './values.js';

/** A number stands for a scalar of the dtype of the tensor beside it. */
export type Term = Operand | number;

/** A run fails with the message unless `count` turns out to be 0. */
export interface Check {
  readonly count: Operand;
  readonly message: string;
}

const mostCheckedAtOnce = 8;

export const tooWide = 'an int64 does not fit 32 bits, which is how this runtime holds it';

/** What an operator's functions work with. It is the context for js/ops, and knows their node. */
export class Lowering extends CacheBuilder {
  readonly values = new Map<Edge, Value>();
  readonly checks: Check[] = [];
  protected node!: Node;
  /** At most what the constants that the lowering itself has made will take in the program. */
  madeBytes = 0;
  private readonly scalars = new Map<string, Operand>();
  private readonly tensors = new Map<Tensor, Value>();
  /** By data id, the constants whose values are at hand. */
  private readonly hosts = new Map<object, ArrayLike<number>>();
  /** By data id, the products with one number. */
  private readonly scalings = new Map<object, { x: Operand; factor: Operand }>();
  private recordCount = 0;

  override runMany(
    op: Op,
    inputs: readonly Operand[],
    specs: readonly TensorSpec[],
    params?: readonly number[],
  ) {
    if (++this.recordCount > limits.records) {
      throw new Error(`the model takes over ${limits.records} ops for inputs of these shapes`);
    }
    const outputs = super.runMany(op, inputs, specs, params);
    if (this.isConstant(outputs[0])) this.madeBytes += 4 * ops.sizeOf(outputs[0].shape);
    return outputs;
  }

  override upload(values: ArrayLike<number>, shape: number[], dtype: NumericType): Operand {
    const operand = super.upload(values, shape, dtype);
    if (dtype === 'int32') this.hosts.set(operand.dataId, values);
    this.madeBytes += 4 * values.length;
    return operand;
  }

  /** The values of a tensor that is the same in every run, such as a shape. */
  override read(x: Operand): TypedArray {
    const values = this.hosts.get(x.dataId) ?? super.read(x);
    this.hosts.set(x.dataId, values);
    return values as TypedArray;
  }

  /** The values of a constant, if they need not be computed or copied. */
  hostOf(x: Operand): ArrayLike<number> | undefined {
    return this.hosts.get(x.dataId);
  }

  /** Makes a constant of a tensor, which the caller may then release. */
  valueFor(tensor: Constant): Value {
    const known = this.tensors.get(tensor);
    if (known !== undefined) return known;
    const { id, shape, type, isSaturated, hasFourBits, stored, host } = tensor;
    const dtype = dtypeOf(type);
    const held = id === 0 ? undefined : this.constant(id, { shape, dtype });
    const dataIdOf = () => {
      const values = host ?? stored?.decode().values;
      if (!held && values === undefined) throw new Error('it reads weights that it replaced');
      const { dataId } = held
        ? this.inOrder(tensor, (spec) => ({ ...held, ...spec }))
        : this.upload(values as ArrayLike<number>, shape, dtype);
      if (values !== undefined) this.hosts.set(dataId, values);
      return dataId;
    };
    // Values reach the heap, or leave a cache's order, only if an op takes them.
    let dataId: object | undefined;
    const value: Value = {
      shape,
      dtype,
      type,
      isSaturated,
      hasFourBits,
      stored,
      tensor,
      get dataId() {
        dataId ??= dataIdOf();
        return dataId;
      },
    };
    this.tensors.set(tensor, value);
    return value;
  }

  /** Lowers a node whose inputs are constants or in `values`, and adds its outputs there. */
  lower(node: Node): (Value | undefined)[] {
    const outer = this.node;
    try {
      const inputs = this.enter(node);
      return this.leave(
        inputs,
        node.operator.lower?.(this, inputs, node.attributes as never) ?? [],
      );
    } catch (error) {
      throw inNode(node, error);
    } finally {
      this.node = outer;
    }
  }

  /** Lowers a subgraph without inputs in place, and returns its outputs. */
  inline(graph: Graph): Value[] {
    for (const { nodes } of segmentsOf(graph)) for (const node of nodes) this.lower(node);
    return graph.outputs.map((edge) => this.valueAt(edge));
  }

  valueAt(edge: Edge): Value {
    return edge.constant ? this.valueFor(edge.constant) : (this.values.get(edge) as Value);
  }

  /** What the operator's `weights.prepare` gives for this node. */
  weights(): readonly Operand[] {
    const { weights, operator, inputs, attributes } = this.node;
    if (weights !== undefined) return weights.map((weight) => this.valueFor(weight));
    const given = inputs.map((edge) => edge && this.valueAt(edge)) as Value[];
    return operator.weights?.prepare(this, given, attributes as never) ?? [];
  }

  get outputCount(): number {
    return this.node.outputs.length;
  }

  hasOutput(place: number): boolean {
    return this.node.outputs[place] !== undefined;
  }

  /** The values of one of the operator's `settings`, or undefined if it is left out. */
  list(x: Operand): number[];
  list(x: Operand | undefined): number[] | undefined;
  list(x: Operand | undefined): number[] | undefined {
    if (x === undefined) return undefined;
    ops.check(ops.sizeOf(x.shape) <= limits.settingSize, () => `[${x.shape}] is too large a list`);
    return Array.from(this.read(x));
  }

  /** The same, for a setting that is one number. */
  number(x: Operand | undefined, fallback = Number.NaN): number {
    if (x === undefined) return fallback;
    ops.check(ops.sizeOf(x.shape) === 1, () => `one value is needed, and not [${x.shape}]`);
    return this.read(x)[0];
  }

  /** The value of any input that happens to be one number, and the same in every run. */
  knownNumber(x: Operand): number | undefined {
    return this.isConstant(x) && ops.sizeOf(x.shape) === 1 ? this.read(x)[0] : undefined;
  }

  /** Makes the run fail with the message if any element of `isBad` is true. */
  refuseIf(isBad: Operand, message: string): void {
    const count = ops.sum(this, isBad, undefined);
    // A small constant may decide a shape, so it is looked at before it can cause another error.
    if (!this.isConstant(count) || ops.sizeOf(isBad.shape) > mostCheckedAtOnce) {
      this.checks.push({ count, message: `${this.node.label}: ${message}` });
    } else if (this.read(count)[0] !== 0) throw new Error(message);
  }

  /** Refuses an int64 that did not fit. */
  exact(x: Value): Value {
    if (!x.isSaturated) return x;
    const [isLeast, isMost] = [this.equal(x, int32.least), this.equal(x, int32.most)];
    this.refuseIf(this.or(isLeast, isMost), tooWide);
    return { ...x, isSaturated: false };
  }

  operand(term: Term, dtype: DataType = 'float32'): Operand {
    if (typeof term !== 'number') return term;
    const key = `${dtype} ${Object.is(term, -0) ? '-0' : term}`;
    const scalar = this.scalars.get(key) ?? this.upload([term], [], dtype as NumericType);
    this.scalars.set(key, scalar);
    return scalar;
  }

  integers(values: ArrayLike<number>, shape = [values.length]): Operand {
    return this.upload(values, shape, 'int32');
  }

  /** A list with an entry for each place of an axis. */
  table<T>(length: number, entryAt: (place: number) => T): T[] {
    ops.check(length <= limits.settingSize, () => `an axis of ${length} is too long for this op`);
    return Array.from({ length }, (_, place) => entryAt(place));
  }

  /** Applies a float32 function of functions.def. */
  float(fn: Fn, ...args: Term[]): Operand {
    return ops.apply(
      this,
      fn,
      args.map((arg) => ops.asFloat(this, this.operand(arg))),
      'float32',
    );
  }

  /** `b` may be an optional input that is left out. */
  add(a: Term, b: Term | undefined): Operand {
    if (b === undefined) return this.operand(a);
    return ops.binary(this, ...this.pair(a, b), Fn.add, Fn.addInt);
  }

  subtract(a: Term, b: Term): Operand {
    return ops.binary(this, ...this.pair(a, b), Fn.subtract, Fn.subtractInt);
  }

  multiply(a: Term, b: Term): Operand {
    const [x, factor] = this.pair(a, b);
    const product = ops.binary(this, x, factor, Fn.multiply, Fn.multiplyInt);
    if (ops.sizeOf(factor.shape) === 1) this.scalings.set(product.dataId, { x, factor });
    return product;
  }

  /** The two terms of a float32 product with a constant whose magnitude is in (0, 1]. */
  asScaledDown({ dataId, shape }: Operand): { x: Operand; factor: number } | undefined {
    const scaling = this.scalings.get(dataId);
    if (scaling?.x.dtype !== 'float32' || this.isConstant(scaling.x)) return undefined;
    const factor = this.knownNumber(scaling.factor);
    return factor && Math.abs(factor) <= 1
      ? { x: ops.reshaped(scaling.x, shape), factor }
      : undefined;
  }

  less(a: Term, b: Term): Operand {
    return ops.compare(this, ...this.pair(a, b), Fn.less, Fn.lessInt);
  }

  equal(a: Term, b: Term): Operand {
    return ops.compare(this, ...this.pair(a, b), Fn.equal, Fn.equalInt);
  }

  and(a: Operand, b: Operand): Operand {
    return ops.apply(this, Fn.logicalAnd, [a, b], 'bool');
  }

  or(a: Operand, b: Operand): Operand {
    return ops.apply(this, Fn.logicalOr, [a, b], 'bool');
  }

  where(condition: Operand, ifTrue: Term, ifFalse: Term): Operand {
    return ops.select(this, condition, ...this.pair(ifTrue, ifFalse));
  }

  private pair(a: Term, b: Term): [Operand, Operand] {
    const { dtype } = (typeof a !== 'number' ? a : this.operand(b)) as Operand;
    return [this.operand(a, dtype), this.operand(b, dtype)];
  }

  protected enter(node: Node): Inputs {
    this.node = node;
    const { takesSaturated, readsOnlyShape, settings } = node.operator;
    return node.inputs.map((edge, place) => {
      const value = edge && this.valueAt(edge);
      if (!value?.isSaturated || takesSaturated || readsOnlyShape) return value;
      return settings?.includes(place) ? value : this.exact(value);
    }) as Inputs;
  }

  /** Gives each result its ONNX type, and stores it under its edge. */
  protected leave(inputs: Inputs, results: Results): (Value | undefined)[] {
    const list = (Array.isArray(results) ? results : [results]) as (Result | undefined)[];
    const { operator, outputs } = this.node;
    const integerType = inputs.find((input) => input?.dtype === 'int32')?.type ?? 'int64';
    const passesSaturated =
      operator.takesSaturated === true &&
      inputs.some((input, place) => input?.isSaturated && !operator.settings?.includes(place));
    return outputs.map((edge, place) => {
      if (edge === undefined) return undefined;
      const result = list[place];
      if (result === undefined) throw new Error(`it has no output ${place + 1}`);
      const { shape, dtype } = result;
      const type = dtype === 'int32' ? (result.type ?? integerType) : (dtype as 'float32' | 'bool');
      const isSaturated = type === 'int64' && (passesSaturated || result.isSaturated === true);
      const value = cacheIn(result as Value)
        ? (result as Value)
        : { dataId: result.dataId, shape, dtype, type, isSaturated };
      this.values.set(edge, value);
      return value;
    });
  }
}
