// Keeps a decoder's cache in the heap from one token to the next. Its tensors look like any other,
// and their values are copied out only when they are asked for.
import { Tensor as OrtTensor } from 'onnxruntime-common';
import type { Signature, TensorInfo } from '../../../js/onnx/graph/signature.js';
import { inRowMajorOrder, type Tensor, valuesOf } from '../../../js/onnx/run/values.js';
import { sameShape, sizeOf } from '../../../js/ops/shapes.js';
import type { Runtime } from '../../../js/runtime/runtime.js';

/** The garbage collector does not see the heap, so only this many sets of outputs stay there. */
const mostGenerations = 2;
const leastRank = 4;

/** The values of the latest tensor of a generation. They start with those of each earlier one. */
interface Block {
  shape: number[];
  leadingAxis?: number;
  /** An id in the heap, or the values once they have left it. */
  values: number | Float32Array;
}

/** A block, as far as one tensor reaches in it. */
interface View {
  readonly block: Block;
  readonly shape: number[];
}

const mayBeCache = ({ type, shape }: Pick<TensorInfo, 'type' | 'shape'>) =>
  type === 'float32' && shape !== undefined && shape.length >= leastRank;

export class Caches {
  /** Those in the heap. The one that has waited longest comes first. */
  private readonly blocks = new Set<Block>();
  /** The outputs whose values nobody has asked for or replaced. */
  private readonly unread = new WeakMap<OrtTensor, View>();
  private mostBlocks: number;

  constructor(
    private readonly runtime: Runtime,
    { inputs }: Signature,
  ) {
    const count = inputs.filter(mayBeCache).length;
    this.mostBlocks = count >= 2 ? mostGenerations * count : 0;
  }

  /** The feed as it lies in the heap, if it does. The caller must release it. */
  find(feed: OrtTensor): Tensor | undefined {
    const { block, shape = [] } = this.unread.get(feed) ?? {};
    if (typeof block?.values !== 'number' || !sameShape(block.shape, shape)) return undefined;
    if (!sameShape(feed.dims, shape)) return undefined;
    this.touch(block);
    return {
      id: this.runtime.retain(block.values),
      shape,
      type: 'float32',
      cache: { block, shape },
      leadingAxis: block.leadingAxis,
    };
  }

  /** Holds a computed output, unless it is better copied at once. */
  keep(output: Tensor): OrtTensor | undefined {
    const { id, shape, grownFrom, leadingAxis } = output;
    if (this.mostBlocks === 0 || !mayBeCache(output) || sizeOf(shape) === 0) return undefined;
    const earlier = grownFrom && this.blockToGrow(grownFrom as View, leadingAxis);
    const block: Block = earlier ?? { shape, values: id };
    this.runtime.retain(id);
    if (earlier) this.runtime.release(earlier.values as number);
    this.touch(Object.assign(block, { shape, leadingAxis, values: id }));
    return this.tensorFor(block, shape);
  }

  /** Moves the values that have waited longest to JavaScript, which frees them if nothing needs them. */
  trim(): void {
    for (const block of this.blocks) {
      if (this.blocks.size <= this.mostBlocks) return;
      const id = block.values as number;
      block.values = this.runtime.read(id, 0, sizeOf(block.shape), 'float32') as Float32Array;
      this.runtime.release(id);
      this.blocks.delete(block);
    }
  }

  close(): void {
    this.mostBlocks = 0;
    this.trim();
  }

  /** Another output or another run may have grown the block since it was fed, or moved it. */
  private blockToGrow({ block, shape }: View, axis?: number): Block | undefined {
    const isAsFed = this.blocks.has(block) && sameShape(block.shape, shape);
    return isAsFed && (block.leadingAxis ?? axis) === axis ? block : undefined;
  }

  private touch(block: Block): void {
    this.blocks.delete(block);
    this.blocks.add(block);
  }

  private copy({ values, leadingAxis }: Block, shape: number[]) {
    return typeof values === 'number'
      ? valuesOf(this.runtime, { id: values, shape, type: 'float32', leadingAxis })
      : inRowMajorOrder(values, shape, leadingAxis);
  }

  /** Every method of onnxruntime's Tensor reaches the values through `cpuData`. */
  private tensorFor(block: Block, shape: number[]): OrtTensor {
    const tensor = new OrtTensor('float32', new Float32Array(0), [0]);
    Object.assign(tensor, { dims: [...shape], size: sizeOf(shape) });
    this.unread.set(tensor, { block, shape });
    const set = (value: unknown) => {
      this.unread.delete(tensor);
      Object.defineProperty(tensor, 'cpuData', { value, writable: true });
      return value;
    };
    return Object.defineProperty(tensor, 'cpuData', {
      get: () => set(this.copy(block, shape)),
      set,
    });
  }
}
