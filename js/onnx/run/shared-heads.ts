// A decoder repeats each head of its cache for the heads of queries that share it, and transposes
// the keys. For a token or two, one product reads the cache where it lies, with those queries as rows.
import { Op } from '../../generated/ops.js';
import * as ops from '../../ops/index.js';
import { type Operand, reshaped, sameShape, sizeOf, type TensorSpec } from '../../ops/index.js';
import { ProgramBuilder } from '../../runtime/program-builder.js';

/** With more, the planner's attention reads the heads where they lie. */
const mostQueries = 2;

/** A tensor in which each matrix of `source` comes `count` times in a row. */
interface Repeated {
  readonly source: () => Operand;
  readonly count: number;
  readonly matrixSize: number;
  /** The shape of the source's matrices, if they have been transposed since. */
  readonly transposedFrom?: number[];
}

function repeatOf(x: Operand, { shape }: TensorSpec): Repeated | undefined {
  const [axis, ...others] = [...shape.keys()].filter((at) => shape[at] !== x.shape[at]);
  if (others.length > 0 || x.shape[axis] !== 1 || sizeOf(shape) === 0) return undefined;
  return { source: () => x, count: shape[axis], matrixSize: sizeOf(shape.slice(axis + 1)) };
}

/** The ops that it goes around are still recorded, and `build` drops them unless they are read. */
export class HeadSharer extends ProgramBuilder {
  /** By data id. */
  private readonly repeats = new Map<object, Repeated>();

  override run(op: Op, inputs: readonly Operand[], output: TensorSpec, params?: readonly number[]) {
    const product = op === Op.matmul && this.sharedProduct(inputs, params ?? []);
    if (product) return reshaped(product, output.shape);
    const result = super.run(op, inputs, output, params);
    const repeat = this.repeatAfter(op, inputs, output, params ?? []);
    if (repeat) this.repeats.set(result.dataId, repeat);
    return result;
  }

  private repeatAfter(
    op: Op,
    inputs: readonly Operand[],
    output: TensorSpec,
    params: readonly number[],
  ): Repeated | undefined {
    if (op === Op.tile) return repeatOf(inputs[0], output);
    const x = inputs.find(({ dataId }) => this.repeats.has(dataId));
    const repeat = x && this.repeats.get(x.dataId);
    if (op === Op.transpose) return this.transposed(inputs[0], params, repeat);
    if (!x || !repeat) return undefined;
    if (op === Op.elementwise && inputs.every((each) => each === x || sizeOf(each.shape) === 1)) {
      const source = () => {
        const once = repeat.source();
        const flat = inputs.map((each) => (each === x ? once : each));
        const args = flat.map((each) => reshaped(each, [sizeOf(each.shape)]));
        return super.run(op, args, { shape: [sizeOf(once.shape)], dtype: output.dtype }, params);
      };
      return { ...repeat, source };
    }
    return undefined;
  }

  /** Keys that are not repeated still need no transposed copy. That of a constant is made only once. */
  private transposed(x: Operand, perm: readonly number[], repeat?: Repeated): Repeated | undefined {
    const transposedFrom = x.shape.slice(-2);
    const matrixSize = sizeOf(transposedFrom);
    if (!perm.slice(0, -2).every((axis, place) => axis === place) || sizeOf(x.shape) === 0)
      return undefined;
    if (repeat?.matrixSize === matrixSize && !repeat.transposedFrom)
      return { ...repeat, transposedFrom };
    return this.isConstant(x)
      ? undefined
      : { source: () => x, count: 1, matrixSize, transposedFrom };
  }

  private sharedProduct([a, b]: readonly Operand[], [transposeA, transposeB]: readonly number[]) {
    const repeat = this.repeats.get(b.dataId);
    if (!repeat || transposeA || a.dtype !== 'float32') return undefined;
    const { source, count, matrixSize, transposedFrom } = repeat;
    const [[rows, depth], matrix] = [a.shape.slice(-2), b.shape.slice(-2)];
    const isAligned =
      sizeOf(matrix) === matrixSize &&
      sameShape(a.shape.slice(0, -2), b.shape.slice(0, -2)) &&
      (!transposedFrom || transposedFrom[1] === matrix[0]);
    if (rows > mostQueries || !isAligned) return undefined;
    const groups = sizeOf(b.shape) / matrixSize / count;
    return ops.matMul(
      this,
      reshaped(a, [groups, count * rows, depth]),
      reshaped(source(), [groups, ...(transposedFrom ?? matrix)]),
      false,
      Boolean(transposeB) !== Boolean(transposedFrom),
    );
  }
}
