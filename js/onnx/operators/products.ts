import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { checked } from './integers.js';
import { countAlong } from './layout.js';
import { type Operators, operator, required, text } from './operator.js';

/** As in NumPy, a vector is a row on the left and a column on the right. */
export function matMul(g: Lowering, a: Operand, b: Operand): Operand {
  const [isRow, isColumn] = [a, b].map(({ shape }) => shape.length === 1);
  const product = ops.matMul(
    g,
    isRow ? ops.withRank(a, 2) : a,
    isColumn ? ops.reshaped(b, [...b.shape, 1]) : b,
  );
  const last = product.shape.length - 1;
  const isAdded = (axis: number) => (isRow && axis === last - 1) || (isColumn && axis === last);
  return ops.reshaped(
    product,
    product.shape.filter((_, axis) => !isAdded(axis)),
  );
}

export const scaled = (g: Lowering, x: Operand, factor: number) =>
  factor === 1 ? x : g.multiply(x, factor);

/** PyTorch scales both the queries and the keys. Fewer queries take both factors, which spares a copy. */
function matMulOfScaled(g: Lowering, a: Operand, b: Operand): Operand {
  const keys = ops.sizeOf(a.shape) < ops.sizeOf(b.shape) && g.asScaledDown(b);
  return keys ? matMul(g, g.multiply(a, keys.factor), keys.x) : matMul(g, a, b);
}

/** A letter's label is its code. The axes under an ellipsis count up to -1. */
function labelsOf(term: string, hidden: number): number[] {
  ops.check(/^[a-zA-Z]*(\.\.\.)?[a-zA-Z]*$/.test(term), () => `'${term}' is not a valid term`);
  const ellipsis = Array.from({ length: hidden }, (_, at) => at - hidden);
  return [...term.replace('...', '.')].flatMap((letter) =>
    letter === '.' ? ellipsis : [letter.charCodeAt(0)],
  );
}

/** Takes the diagonal wherever a label recurs. */
function withoutRepeats(g: Lowering, { tensor, labels }: ops.Term): ops.Term {
  const second = labels.findIndex((label, axis) => labels.indexOf(label) !== axis);
  if (second < 0) return { tensor, labels };
  const [a, b] = [labels.indexOf(labels[second]), second].map((axis) =>
    countAlong(g, tensor.shape[axis], axis, labels.length),
  );
  const diagonal = ops.sum(g, g.where(g.equal(a, b), tensor, 0), second);
  return withoutRepeats(g, {
    tensor: diagonal,
    labels: labels.filter((_, axis) => axis !== second),
  });
}

function einsum(g: Lowering, equation: string, tensors: readonly Operand[]): Operand {
  const [left, right] = equation.replace(/\s/g, '').split('->');
  const names = left.split(',');
  ops.check(
    names.length === tensors.length,
    () => `'${equation}' does not name ${tensors.length} inputs`,
  );
  const lengths = new Map<number, number>();
  const terms = tensors.map((tensor, at) => {
    const labels = labelsOf(names[at], Math.max(0, tensor.shape.length - names[at].length + 3));
    ops.checkRank(`'${names[at]}'`, tensor, labels.length);
    for (const [axis, label] of labels.entries()) {
      lengths.set(label, ops.broadcastShapes([lengths.get(label) ?? 1], [tensor.shape[axis]])[0]);
    }
    return { tensor, labels };
  });
  const all = terms.flatMap(({ labels }) => labels);
  const isKept = (label: number) => label < 0 || all.indexOf(label) === all.lastIndexOf(label);
  const output =
    right === undefined
      ? [...lengths.keys()].filter(isKept).sort((a, b) => a - b)
      : labelsOf(right, -Math.min(0, ...all));
  ops.check(
    output.every((label) => lengths.has(label)),
    () => `the output of '${equation}' has a new label`,
  );
  const whole = terms.map(({ tensor, labels }) => {
    const shape = labels.map((label) => lengths.get(label) as number);
    return withoutRepeats(g, { tensor: ops.broadcastTo(g, tensor, shape), labels });
  });
  return ops.einsum(g, whole, output);
}

export const productOperators: Operators = {
  MatMul: operator({
    inputs: 2,
    lower: (g, inputs) => checked(g, inputs, (a, b) => matMulOfScaled(g, a, b)),
  }),
  Gemm: operator({
    inputs: 2,
    attributes: { alpha: 1, beta: 1, transA: 0, transB: 0 },
    lower(g, [a, b, c], { alpha, beta, transA, transB }) {
      ops.checkDtype('A', a, ['float32']);
      ops.checkRank('A', a, 2);
      ops.checkRank('B', b, 2);
      const product = scaled(g, ops.matMul(g, a, b, transA !== 0, transB !== 0), alpha);
      return c && beta !== 0 ? g.add(product, scaled(g, c, beta)) : product;
    },
  }),
  Einsum: operator({
    attributes: { equation: required(text) },
    lower: (g, inputs, { equation }) =>
      checked(g, inputs, (...tensors) => einsum(g, equation, tensors)),
  }),
};
