// Arguments and results: tensors and plain values, in arrays and plain objects.
import type { Tensor, Variable } from '@tensorflow/tfjs-core';
import { Reason } from './reason.js';

/** Also ends the walk of a circular structure. */
const deepestNesting = 32;
/** A longer array is data, which would cost more to compare than to upload. */
const longestArray = 4096;

/** Tensors may come from any copy of TensorFlow.js, so their class says nothing. */
export const isTensor = (value: unknown): value is Tensor =>
  typeof (value as Tensor | null)?.dataSync === 'function';

export const isVariable = (tensor: Tensor): tensor is Variable => 'assign' in tensor;

/** Does not compare with `Object.prototype`, of which each frame and test sandbox has its own. */
export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export class Description {
  /** Equal for two trees just if they differ only in their tensors' values. */
  readonly key: string;
  /** Each tensor once. */
  readonly tensors: Tensor[] = [];
  /** The tensors, arrays and objects, in an order that the key decides. */
  readonly objects: object[] = [];

  /** Throws a Reason, which names the tree as `what`, if it holds anything else. */
  constructor(
    tree: unknown,
    private readonly what: string,
  ) {
    this.key = this.describe(tree, 0);
  }

  private describe(tree: unknown, depth: number): string {
    if (typeof tree === 'string') return JSON.stringify(tree);
    if (typeof tree === 'bigint') return `${tree}n`;
    if (tree == null || typeof tree === 'number' || typeof tree === 'boolean') {
      return Object.is(tree, -0) ? '-0' : `${tree}`;
    }
    this.objects.push(tree);
    if (isTensor(tree)) return this.describeTensor(tree);
    if (depth > deepestNesting) throw this.reason('is nested too deeply');
    let text = '';
    if (Array.isArray(tree)) {
      if (tree.length > longestArray) throw this.reason(`has more than ${longestArray} items`);
      for (const item of tree) text += `${this.describe(item, depth + 1)},`;
      return `[${text}]`;
    }
    if (!isPlainObject(tree)) {
      const type = tree.constructor?.name;
      throw this.reason(`is neither a tensor nor a plain value, but of the type ${type}`);
    }
    for (const [name, item] of Object.entries(tree)) {
      text += `${JSON.stringify(name)}:${this.describe(item, depth + 1)},`;
    }
    return `{${text}}`;
  }

  private describeTensor(tensor: Tensor): string {
    const earlier = this.tensors.indexOf(tensor);
    if (earlier >= 0) return `#${earlier}`;
    if (tensor.dtype === 'string') throw this.reason('is a string tensor');
    if (tensor.isDisposed) throw this.reason('is disposed');
    if ((tensor as { kerasMask?: unknown }).kerasMask) throw this.reason('has a mask');
    this.tensors.push(tensor);
    // A function can assign to a variable, so it matters which one it gets.
    return isVariable(tensor) ? `variable ${tensor.id}` : `${tensor.dtype}(${tensor.shape})`;
  }

  private reason(fault: string): Reason {
    return new Reason(`${this.what} ${fault}`);
  }
}

/** Copies a tree that a Description accepts, with each leaf replaced. */
export function mapLeaves(tree: unknown, replace: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(tree)) return tree.map((item) => mapLeaves(item, replace));
  if (!isPlainObject(tree)) return replace(tree);
  const entries = Object.entries(tree).map(([name, item]) => [name, mapLeaves(item, replace)]);
  return Object.fromEntries(entries);
}

export function tensorsIn(tree: unknown): Tensor[] {
  const tensors: Tensor[] = [];
  mapLeaves(tree, (leaf) => isTensor(leaf) && tensors.push(leaf));
  return tensors;
}

/** Copies a tree, with each of `tensors` replaced by its counterpart. */
export const substitute = (tree: unknown, tensors: readonly Tensor[], others: readonly unknown[]) =>
  mapLeaves(tree, (leaf) => (isTensor(leaf) ? others[tensors.indexOf(leaf)] : leaf));
