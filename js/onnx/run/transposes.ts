// Keeps activations channels last. Each convolution is lowered between two transposes, and an op
// that reads a transposed tensor is recorded on the tensor before that transpose, and is transposed
// in turn. The next convolution's transpose then cancels it. The planner's own rules do not reach
// through reshapes, concatenations and reductions, or past a tensor that has two readers.
import { Op } from '../../generated/ops.js';
import * as ops from '../../ops/index.js';
import { type Operand, reshaped, sizeOf, type TensorSpec } from '../../ops/index.js';
import { ProgramBuilder } from '../../runtime/program-builder.js';

/** Axis `i` of a tensor is axis `perm[i]` of its `source`. */
interface Transposed {
  readonly source: Operand;
  readonly perm: number[];
}

const inverse = (perm: readonly number[]) => perm.map((_, axis) => perm.indexOf(axis));

/** The axes of a transpose's result, with neighbours merged where they are neighbours in its input. */
function runsOf({ shape }: Operand, perm: readonly number[]) {
  const runs: { size: number; stride: number }[] = [];
  for (const axis of perm.filter((axis) => shape[axis] !== 1)) {
    const [size, stride] = [shape[axis], sizeOf(shape.slice(axis + 1))];
    const last = runs[runs.length - 1];
    if (last?.stride === size * stride) runs[runs.length - 1] = { size: last.size * size, stride };
    else runs.push({ size, stride });
  }
  return runs;
}

/** Sees `x`, the result of a transpose, as one, also after a reshape that splits or merges its runs. */
function throughReshape(x: Operand, made: Transposed): Transposed | undefined {
  const runs = runsOf(made.source, made.perm);
  const strides: number[] = [];
  for (const length of x.shape) {
    if (length === 1) {
      strides.push(2 ** 31);
      continue;
    }
    if (runs[0].size % length !== 0) return undefined;
    runs[0].size /= length;
    strides.push(runs[0].size * runs[0].stride);
    if (runs[0].size === 1) runs.shift();
  }
  const order = x.shape.map((_, axis) => axis).sort((a, b) => strides[b] - strides[a]);
  const shape = order.map((axis) => x.shape[axis]);
  return { source: reshaped(made.source, shape), perm: inverse(order) };
}

type Reorder = (params: readonly number[], order: number[]) => number[];

const perAxis =
  (words: number): Reorder =>
  (params, order) => [
    ...order.flatMap((axis) => params.slice(words * axis, words * (axis + 1))),
    ...params.slice(words * order.length),
  ];

const axisFirst: Reorder = ([axis, ...rest], order) => [order.indexOf(axis), ...rest];

/** For each op that can run on its axes in any order, its parameters for that order. */
const reorders: Partial<Record<Op, Reorder>> = {
  [Op.elementwise]: perAxis(0),
  [Op.tile]: perAxis(0),
  [Op.pad]: perAxis(1),
  [Op.mirrorPad]: perAxis(1),
  [Op.slice]: perAxis(2),
  [Op.concat]: axisFirst,
  [Op.scan]: axisFirst,
  [Op.argReduce]: axisFirst,
  [Op.reduce]: ([reduction, axes], order) => [
    reduction,
    order.reduce((bits, axis, place) => bits | (((axes >> axis) & 1) << place), 0),
  ],
};

const drops = (op: Op, params: readonly number[], axis: number) =>
  op === Op.argReduce ? axis === params[0] : op === Op.reduce && ((params[1] >> axis) & 1) === 1;

/** The output's shape, with the axes that a reduction drops kept at length one. */
function fullShape(op: Op, x: Operand, { shape }: TensorSpec, params: readonly number[]) {
  const reduces = op === Op.reduce || op === Op.argReduce;
  return reduces ? x.shape.map((length, axis) => (drops(op, params, axis) ? 1 : length)) : shape;
}

const noParams: readonly number[] = [];

/** A builder that moves each transpose below the ops that read it, and merges those that meet. */
export class TransposeSinker extends ProgramBuilder {
  /** By the data id of each transpose's result. */
  private readonly origins = new Map<object, Transposed>();
  /** Many convolutions may read one tensor, which is then transposed only once. */
  private readonly transposesOf = new Map<object, Map<string, Operand>>();

  override run(op: Op, inputs: readonly Operand[], output: TensorSpec, params = noParams): Operand {
    if (op === Op.transpose) return this.transpose(inputs[0], output, params);
    const reorder = reorders[op];
    const perm = reorder && this.leadingPerm(op, inputs, output.shape);
    if (reorder === undefined || perm === undefined) return super.run(op, inputs, output, params);
    const order = inverse(perm);
    const sources = inputs.map((x) => ops.transpose(this, ops.withRank(x, perm.length), order));
    const full = fullShape(op, inputs[0], output, params);
    const shape = order.map((axis) => full[axis]);
    const moved = reorder(params, order);
    const kept = shape.filter((_, axis) => !drops(op, moved, axis));
    const result = super.run(op, sources, { shape: kept, dtype: output.dtype }, moved);
    return reshaped(ops.transpose(this, reshaped(result, shape), perm), output.shape);
  }

  private asTransposed(x: Operand): Transposed | undefined {
    const made = this.origins.get(x.dataId);
    return made && throughReshape(x, made);
  }

  private transpose(x: Operand, output: TensorSpec, perm: readonly number[]): Operand {
    const first = this.asTransposed(x);
    if (first)
      return ops.transpose(
        this,
        first.source,
        perm.map((axis) => first.perm[axis]),
      );
    const earlier = this.transposesOf.get(x.dataId) ?? new Map<string, Operand>();
    const key = `${x.shape} ${perm}`;
    const result = earlier.get(key) ?? super.run(Op.transpose, [x], output, perm);
    if (!this.isConstant(x) && sizeOf(x.shape) > 0) {
      this.transposesOf.set(x.dataId, earlier.set(key, result));
      this.origins.set(result.dataId, { source: x, perm: [...perm] });
    }
    return result;
  }

  /** The permutation that the other inputs should follow, if enough of the data has one. */
  private leadingPerm(op: Op, inputs: readonly Operand[], shape: number[]): number[] | undefined {
    if (op !== Op.elementwise && op !== Op.concat) return this.asTransposed(inputs[0])?.perm;
    let [perm, covered] = [undefined as number[] | undefined, 0];
    for (const input of inputs) {
      const size = this.origins.has(input.dataId) ? sizeOf(input.shape) : 0;
      if (size === 0 || (op === Op.elementwise && size !== sizeOf(shape))) continue;
      const found = this.asTransposed(ops.withRank(input, shape.length));
      perm ??= found?.perm;
      covered += found ? size : 0;
    }
    return perm && 2 * covered >= sizeOf(shape) ? perm : undefined;
  }
}
