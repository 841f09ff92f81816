// The ops of com.microsoft that onnxruntime's builder of language models writes.
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { attend, causalBias, joinHeads, rotate, splitHeads } from './attention.js';
import { gather } from './indexing.js';
import { countAlong, sliceAxis } from './layout.js';
import { ignored, number, type Operators, oneOf, operator, required } from './operator.js';

/** Turns heads by the rows of two tables. `positions` is [batch, length], or has one row for all. */
function rotateAt(
  g: Lowering,
  x: Operand,
  positions: Operand,
  tables: Operand[],
  isInterleaved: number,
  half = tables[0]?.shape[1],
): Operand {
  ops.check(tables.every(Boolean), () => 'the tables of cosines and sines are left out');
  ops.checkRank('the positions', positions, 2);
  g.refuseIf(g.less(positions, 0), 'a position is negative');
  const [batch, length] = positions.shape;
  const [cosines, sines] = tables.map((table) => {
    ops.checkRank('a table of angles', table, 2);
    const rows = sliceAxis(g, gather(g, table, positions, 0), 2, 0, half);
    return ops.reshaped(rows, [batch, 1, length, half]);
  });
  return rotate(g, x, cosines, sines, isInterleaved !== 0);
}

/** One number stands for the first of consecutive positions. */
const positionsOf = (g: Lowering, ids: Operand, length: number) =>
  ids.shape.length < 2 ? g.add(ops.reshaped(ids, [1, 1]), countAlong(g, length, 1, 2)) : ids;

/** What to add to the scores, so that a query sees only its latest `size` keys. */
function windowBias(g: Lowering, queries: number, keys: number, size: number): Operand {
  const oldest = g.add(countAlong(g, queries, 0, 2), keys - queries - size + 1);
  return g.where(g.less(countAlong(g, keys, 1, 2), oldest), -Infinity, g.operand(0));
}

const groupQueryAttention = operator({
  attributes: {
    num_heads: required(number),
    kv_num_heads: required(number),
    scale: number,
    softcap: 0,
    local_window_size: -1,
    do_rotary: 0,
    rotary_interleaved: 0,
    smooth_softmax: oneOf(-1, 0),
    qk_output: oneOf(0),
  },
  settings: [5, 6],
  lacks: { inputs: [11, 12, 13, 14, 15], outputs: [3] },
  lower(g, [q, k, v, pastKeys, pastValues, lasts, longest, cos, sin, ids, bias], attributes) {
    const { num_heads, kv_num_heads, local_window_size: window } = attributes;
    const counts = [num_heads, kv_num_heads, kv_num_heads];
    const heads = k
      ? [q, k, v].map((x, at) => splitHeads(g, x, counts[at]))
      : ops.split(g, splitHeads(g, q, num_heads + 2 * kv_num_heads), 1, counts);
    const [batch, length] = q.shape;
    const [total, room] = [g.number(longest), pastKeys?.shape[2] ?? 0];
    // A sequence of a prompt may be padded at its end, and then has no past all the same.
    const starts = (g.list(lasts) ?? []).map((last) => (total === length ? 0 : last + 1 - length));
    const fits = (start: number) => start >= 0 && start <= room && start + length <= total;
    ops.check(
      starts.length === batch && starts.every(fits),
      () => `the lengths [${g.list(lasts)}] and ${total} do not suit a cache of ${room}`,
    );
    if (attributes.do_rotary) {
      const positions = ids
        ? positionsOf(g, ids, length)
        : g.add(g.integers(starts, [batch, 1]), countAlong(g, length, 1, 2));
      for (const at of [0, 1])
        heads[at] = rotateAt(g, heads[at], positions, [cos, sin], attributes.rotary_interleaved);
    }

    /** For sequences whose pasts have one length. */
    const attendFrom = (start: number, pick: (x: Operand) => Operand) => {
      const end = start + length;
      const cache = [pastKeys, pastValues].map((past, at) => {
        const earlier = past ? [sliceAxis(g, pick(past), 2, 0, start)] : [];
        return ops.concat(g, [...earlier, pick(heads[at + 1])], 2);
      });
      const biases = [
        bias && sliceAxis(g, bias.shape[0] === 1 ? bias : pick(bias), 3, 0, end),
        length > 1 && causalBias(g, length, end, start),
        window >= 0 && window < end && windowBias(g, length, end, window),
      ];
      const { output } = attend(g, [pick(heads[0]), ...cache], { ...attributes, biases });
      const spare = Math.max(total, room) - end;
      const paddings = [0, 0, spare, 0].map((after) => [0, after]);
      return [joinHeads(g, output), ...cache.map((x) => (spare ? ops.pad(g, x, paddings, 0) : x))];
    };
    if (new Set(starts).size === 1) return attendFrom(starts[0], (x) => x);
    const rows = starts.map((start, row) => attendFrom(start, (x) => sliceAxis(g, x, 0, row, 1)));
    const joined = (place: number) => rows.map((results) => results[place]);
    return [0, 1, 2].map((place) => ops.concat(g, joined(place), 0));
  },
});

export const decoderOperators: Operators = {
  GroupQueryAttention: groupQueryAttention,
  RotaryEmbedding: operator({
    inputs: 4,
    attributes: {
      interleaved: 0,
      num_heads: 0,
      rotary_embedding_dim: 0,
      is_packed_batching: oneOf(0),
      scale: ignored,
    },
    lower(g, [input, ids, ...tables], { interleaved, num_heads, rotary_embedding_dim }) {
      const half = rotary_embedding_dim / 2 || tables[0].shape[1];
      const count = num_heads || input.shape[2] / (2 * half);
      const x = input.shape.length === 4 ? input : splitHeads(g, input, count);
      const turned = rotateAt(g, x, positionsOf(g, ids, x.shape[2]), tables, interleaved, half);
      return x === input ? turned : joinHeads(g, turned);
    },
  }),
};
