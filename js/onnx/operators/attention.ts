// Attention is written in the separate ops that the planner fuses into one step.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { gather } from './indexing.js';
import { countAlong, sliceAxis } from './layout.js';
import { ignored, number, type Operators, oneOf, operator } from './operator.js';

/** [batch, length, heads * depth] to [batch, heads, length, depth]. */
export function splitHeads(g: Lowering, x: Operand, heads = 0): Operand {
  ops.checkRank('an input', x, 3);
  const [batch, length, width] = x.shape;
  ops.checkCount('the size of a head', width / heads);
  return ops.transpose(g, ops.reshaped(x, [batch, length, heads, width / heads]), [0, 2, 1, 3]);
}

export function joinHeads(g: Lowering, x: Operand): Operand {
  const [batch, heads, length, depth] = x.shape;
  return ops.reshaped(ops.transpose(g, x, [0, 2, 1, 3]), [batch, length, heads * depth]);
}

/** Repeats each head of keys or values for the heads of queries that share it. */
function forEachQueryHead(g: Lowering, x: Operand, heads: number): Operand {
  const [batch, own, length, depth] = x.shape;
  ops.checkCount('the number of query heads for each key head', heads / own, 1);
  const repeated = ops.tile(g, ops.reshaped(x, [batch, own, 1, length, depth]), [
    1,
    1,
    heads / own,
    1,
    1,
  ]);
  return ops.reshaped(repeated, [batch, heads, length, depth]);
}

/** What to add to the scores, so that query `i` sees the keys up to `past + i`. */
export function causalBias(g: Lowering, queries: number, keys: number, past: number): Operand {
  const isLater = g.less(g.add(countAlong(g, queries, 0, 2), past), countAlong(g, keys, 1, 2));
  return g.where(isLater, -Infinity, g.operand(0));
}

/** What to add to the scores, so that only the first `lengths` keys of each sequence are seen. */
export function lengthBias(g: Lowering, lengths: Operand, keys: number, hidden: number): Operand {
  const isSeen = g.less(
    countAlong(g, keys, 3, 4),
    ops.reshaped(lengths, [ops.sizeOf(lengths.shape), 1, 1, 1]),
  );
  return g.where(isSeen, g.operand(0), hidden);
}

export interface Scoring {
  /** The default is one over the root of the depth. */
  readonly scale?: number;
  readonly softcap?: number;
  /** Each broadcasts to [batch, heads, queries, keys]. */
  readonly biases: readonly (Operand | undefined | false)[];
}

/** All are [batch, heads, length, depth]. `stages` has the scores after each step up to the softmax. */
export function attend(
  g: Lowering,
  [queries, keys, values]: readonly Operand[],
  { scale, softcap, biases }: Scoring,
) {
  for (const x of [queries, keys, values]) ops.checkRank('a tensor of heads', x, 4);
  const [, heads, , depth] = queries.shape;
  const products = ops.matMul(g, queries, forEachQueryHead(g, keys, heads), false, true);
  const scaled = g.multiply(products, scale || 1 / Math.sqrt(depth));
  const capped = softcap
    ? g.multiply(g.float(Fn.tanh, g.multiply(scaled, 1 / softcap)), softcap)
    : scaled;
  const biased = biases.reduce<Operand>((sum, bias) => (bias ? g.add(sum, bias) : sum), capped);
  ops.checkShape('the biased scores', biased, products.shape);
  const weights = ops.softmax(g, biased);
  return {
    output: ops.matMul(g, weights, forEachQueryHead(g, values, heads)),
    stages: [scaled, capped, biased, weights],
  };
}

export const afterPast = (g: Lowering, past: Operand | undefined, x: Operand) =>
  past ? ops.concat(g, [past, x], 2) : x;

/** Turns pairs of the last axis by angles whose cosines and sines broadcast to half of its start. */
export function rotate(
  g: Lowering,
  x: Operand,
  cosines: Operand,
  sines: Operand,
  isInterleaved: boolean,
): Operand {
  const [last, half] = [x.shape.length - 1, cosines.shape[cosines.shape.length - 1]];
  const leading = x.shape.slice(0, -1);
  ops.check(2 * half <= x.shape[last], () => `${half} angles are too many for [${x.shape}]`);
  const pairs = ops.reshaped(sliceAxis(g, x, last, 0, 2 * half), [
    ...leading,
    ...(isInterleaved ? [half, 2] : [2, half]),
  ]);
  const axis = isInterleaved ? -1 : -2;
  const [a, b] = ops.unstack(g, pairs, axis);
  const turned = [
    g.subtract(g.multiply(a, cosines), g.multiply(b, sines)),
    g.add(g.multiply(a, sines), g.multiply(b, cosines)),
  ];
  const start = ops.reshaped(ops.stack(g, turned, axis), [...leading, 2 * half]);
  return ops.concat(g, [start, sliceAxis(g, x, last, 2 * half, x.shape[last] - 2 * half)], last);
}

export const attentionOperators: Operators = {
  Attention: operator({
    inputs: 3,
    attributes: {
      is_causal: 0,
      q_num_heads: number,
      kv_num_heads: number,
      qk_matmul_output_mode: oneOf(0, 1, 2, 3),
      scale: number,
      softcap: 0,
      softmax_precision: ignored,
    },
    lower(g, [q, k, v, mask, pastKeys, pastValues, lengths], attributes) {
      const isJoined = q.shape.length === 3;
      const heads = (x: Operand, count?: number) => (isJoined ? splitHeads(g, x, count) : x);
      const queries = heads(q, attributes.q_num_heads);
      const keys = afterPast(g, pastKeys, heads(k, attributes.kv_num_heads));
      const values = afterPast(g, pastValues, heads(v, attributes.kv_num_heads));
      const total = keys.shape[2];
      const added =
        mask?.dtype === 'bool'
          ? g.where(mask, g.operand(0), -Infinity)
          : mask && ops.asFloat(g, mask);
      const shortfall = (length: number, axis: number) => [
        0,
        axis === mask.shape.length - 1 ? total - length : 0,
      ];
      const biases = [
        added && ops.pad(g, added, added.shape.map(shortfall), -Infinity),
        attributes.is_causal !== 0 &&
          causalBias(g, queries.shape[2], total, pastKeys?.shape[2] ?? 0),
        lengths && lengthBias(g, lengths, total, -Infinity),
      ];
      const { output, stages } = attend(g, [queries, keys, values], { ...attributes, biases });
      return [
        isJoined ? joinHeads(g, output) : output,
        keys,
        values,
        stages[attributes.qk_matmul_output_mode],
      ];
    },
  }),
  RotaryEmbedding: operator({
    inputs: 3,
    attributes: { interleaved: 0, num_heads: number, rotary_embedding_dim: 0 },
    lower(g, [input, cosines, sines, positions], { interleaved, num_heads, rotary_embedding_dim }) {
      const x = input.shape.length === 3 ? splitHeads(g, input, num_heads) : input;
      const half = (rotary_embedding_dim || x.shape[3]) / 2;
      const [cos, sin] = [cosines, sines].map((table) => {
        const rows = positions ? gather(g, table, positions, 0) : table;
        ops.checkRank('the angles', rows, 3);
        return ops.reshaped(sliceAxis(g, rows, 2, 0, half), [
          rows.shape[0],
          1,
          rows.shape[1],
          half,
        ]);
      });
      const turned = rotate(g, x, cos, sin, interleaved !== 0);
      return x === input ? turned : joinHeads(g, turned);
    },
  }),
};
