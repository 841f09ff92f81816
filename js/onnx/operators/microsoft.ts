// The fused ops that onnxruntime's optimiser writes, in the domain com.microsoft.

import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { gelu, swish } from './activations.js';
import { afterPast, attend, causalBias, joinHeads, lengthBias, splitHeads } from './attention.js';
import { gather } from './indexing.js';
import { countAlong } from './layout.js';
import { rowNorm } from './norms.js';
import {
  type Attributes,
  ignored,
  number,
  numbers,
  type Operators,
  oneOf,
  operator,
  required,
  typed,
} from './operator.js';
import { scaled } from './products.js';

const biasedGelu = (isApproximate: boolean) =>
  operator({ lower: (g, [x, bias]) => gelu(g, g.add(x, bias), isApproximate) });

/** The fourth output is the sum before the norm. */
const skipNorm = (centers: boolean) =>
  operator({
    inputs: 3,
    attributes: { epsilon: 1e-12 },
    lower(g, [x, skip, gain, ...rest], { epsilon }) {
      const [offset, bias] = centers ? rest : [undefined, rest[0]];
      const sum = g.add(g.add(x, bias), skip);
      return [...rowNorm(g, sum, gain, offset, { axis: -1, epsilon, centers }), sum];
    },
  });

/** A mask is a length for each sequence, ends and then starts, or a 0 or 1 for each key or score. */
function maskBias(g: Lowering, mask: Operand, [batch, , keys]: number[], hidden: number): Operand {
  const { shape } = mask;
  if (shape.length === 1 && shape[0] === 2 * batch) {
    const [ends, starts] = ops.split(g, mask, 0, 2);
    return g.add(
      lengthBias(g, ends, keys, hidden),
      g.subtract(hidden, lengthBias(g, starts, keys, hidden)),
    );
  }
  if (shape.length === 1) {
    ops.checkShape('a mask of lengths', mask, [batch]);
    return lengthBias(g, mask, keys, hidden);
  }
  ops.check(shape.length <= 3, () => `a mask of [${shape}] is not supported`);
  const flags = ops.reshaped(mask, [
    shape[0],
    1,
    shape.length === 3 ? shape[1] : 1,
    shape[shape.length - 1],
  ]);
  return g.where(g.less(0, flags), g.operand(0), hidden);
}

const attentionAttributes = {
  num_heads: required(number),
  mask_filter_value: -10000,
  scale: number,
  unidirectional: 0,
};

function maskedAttention(
  g: Lowering,
  heads: Operand[],
  mask: Operand | undefined,
  bias: Operand | undefined,
  attributes: Attributes<typeof attentionAttributes>,
) {
  const [[batch, , count], [, , total]] = heads.map(({ shape }) => shape);
  const biases = [
    bias,
    mask && maskBias(g, mask, [batch, count, total], attributes.mask_filter_value),
    attributes.unidirectional !== 0 && count > 1 && causalBias(g, count, total, total - count),
  ];
  return joinHeads(g, attend(g, heads, { scale: attributes.scale, biases }).output);
}

export const microsoftOperators: Operators = {
  Gelu: biasedGelu(false),
  BiasGelu: biasedGelu(false),
  FastGelu: biasedGelu(true),
  QuickGelu: operator({
    attributes: { alpha: 1.702 },
    lower: (g, [x], { alpha }) => swish(g, x, alpha),
  }),
  FusedMatMul: operator({
    inputs: 2,
    attributes: { alpha: 1, transA: 0, transB: 0, transBatchA: oneOf(0), transBatchB: oneOf(0) },
    lower: (g, [a, b], { alpha, transA, transB }) =>
      scaled(g, ops.matMul(g, a, b, transA !== 0, transB !== 0), alpha),
  }),
  SkipLayerNormalization: skipNorm(true),
  SkipSimplifiedLayerNormalization: skipNorm(false),
  EmbedLayerNormalization: operator({
    attributes: { epsilon: 1e-12, mask_index_type: ignored },
    lower(
      g,
      [ids, segments, words, positions, segmentTable, gain, offset, mask, positionIds],
      { epsilon },
    ) {
      ops.checkRank('the ids', ids, 2);
      const [batch, length] = ids.shape;
      const placed = g.add(
        gather(g, words, ids, 0),
        gather(g, positions, positionIds ?? countAlong(g, length, 1, 2), 0),
      );
      const sum = g.add(placed, segments && gather(g, segmentTable, segments, 0));
      const lengths = mask ? ops.sum(g, g.equal(mask, 1), 1) : ops.fill(g, [batch], 'int32', 0);
      return [
        rowNorm(g, sum, gain, offset, { axis: -1, epsilon, centers: true })[0],
        typed(lengths, 'int32'),
        sum,
      ];
    },
  }),
  Attention: operator({
    inputs: 2,
    attributes: {
      ...attentionAttributes,
      qkv_hidden_sizes: numbers,
      do_rotary: oneOf(0),
      past_present_share_buffer: oneOf(0),
      rotary_embedding_dim: ignored,
    },
    lower(g, [x, weights, bias, mask, past, scoreBias], attributes) {
      const projected = g.add(ops.matMul(g, x, weights), bias);
      const [queries, ...latest] = ops
        .split(g, projected, -1, attributes.qkv_hidden_sizes ?? 3)
        .map((part) => splitHeads(g, part, attributes.num_heads));
      const earlier = past && ops.unstack(g, past, 0);
      const cache = latest.map((part, at) => afterPast(g, earlier?.[at], part));
      const output = maskedAttention(g, [queries, ...cache], mask, scoreBias, attributes);
      return [output, g.hasOutput(1) ? ops.stack(g, cache, 0) : undefined];
    },
  }),
  MultiHeadAttention: operator({
    inputs: 3,
    attributes: attentionAttributes,
    lacks: { inputs: [8, 9], outputs: [3] },
    lower(g, [q, k, v, bias, mask, scoreBias, ...past], attributes) {
      // Keys and values that are in heads already have had their biases added.
      const width = q.shape[2];
      const biases = bias && ops.split(g, bias, 0, [width, width, -1]);
      const [queries, ...latest] = [q, k, v].map((x, at) =>
        x.shape.length === 4 ? x : splitHeads(g, g.add(x, biases?.[at]), attributes.num_heads),
      );
      const cache = latest.map((part, at) => afterPast(g, past[at], part));
      return [maskedAttention(g, [queries, ...cache], mask, scoreBias, attributes), ...cache];
    },
  }),
};
