import { Op } from '../generated/ops.js';
import {
  multinomialParams,
  nonMaxSuppressionParams,
  searchSortedParams,
} from '../generated/params.js';
import { check, checkCount, checkDtype, checkRank, realTypes } from './checks.js';
import type { Context, Operand } from './context.js';
import { asFloat } from './elementwise.js';
import { softmax } from './reduce.js';
import { axisIndex, reshaped, sizeOf } from './shapes.js';

/** The `k` greatest values along the last axis, in falling order, and their indices. */
export function topK(context: Context, x: Operand, k: number): Operand[] {
  checkDtype('x', x, realTypes);
  check(x.shape.length > 0, () => 'x must not be a scalar');
  checkCount('k', k);
  const leading = x.shape.slice(0, -1);
  const rows = sizeOf(leading);
  const results = context.runMany(
    Op.topK,
    [reshaped(x, [rows, x.shape[leading.length]])],
    [
      { shape: [rows, k], dtype: x.dtype },
      { shape: [rows, k], dtype: 'int32' },
    ],
  );
  return results.map((result) => reshaped(result, [...leading, k]));
}

export interface SuppressionSettings {
  /** The length of the results. */
  capacity: number;
  iouThreshold: number;
  scoreThreshold: number;
  /** That of soft suppression, or 0. */
  sigma: number;
}

/** Boxes are [count, 4]. Only the first `count` indices and scores are selected; the rest are zeros. */
export function nonMaxSuppression(
  context: Context,
  boxes: Operand,
  scores: Operand,
  { capacity, iouThreshold, scoreThreshold, sigma }: SuppressionSettings,
) {
  checkRank('boxes', boxes, 2);
  const shape = [capacity];
  const [indices, selectedScores, count] = context.runMany(
    Op.nonMaxSuppression,
    [asFloat(context, boxes), asFloat(context, scores)],
    [
      { shape, dtype: 'int32' },
      { shape, dtype: 'float32' },
      { shape: [], dtype: 'int32' },
    ],
    nonMaxSuppressionParams(iouThreshold, scoreThreshold, sigma),
  );
  return { indices, selectedScores, count };
}

/**
 * Numbers the distinct slices along an axis by first appearance. `groups` has each slice's number,
 * and the first `count` of `firsts` say where each number first appears.
 */
export function unique(context: Context, x: Operand, along: number) {
  const axis = axisIndex(along, x.shape.length);
  const [outer, inner] = [x.shape.slice(0, axis), x.shape.slice(axis + 1)].map(sizeOf);
  const length = x.shape[axis];
  const [groups, firsts, count] = context.runMany(
    Op.unique,
    [reshaped(x, [outer, length, inner])],
    [[length], [length], []].map((shape) => ({ shape, dtype: 'int32' })),
  );
  return { groups, firsts, count };
}

/** Searches each row of `sortedSequence` for the same row of `values`. */
export function searchSorted(
  context: Context,
  sortedSequence: Operand,
  values: Operand,
  side: 'left' | 'right',
): Operand {
  for (const [name, input] of Object.entries({ sortedSequence, values })) {
    checkDtype(name, input, realTypes);
    checkRank(name, input, 2);
  }
  check(side === 'left' || side === 'right', () => `side must be left or right, not ${side}`);
  const output = { shape: values.shape, dtype: 'int32' } as const;
  const params = searchSortedParams(side === 'right');
  return context.run(Op.searchSorted, [sortedSequence, values], output, params);
}

/** Picks an outcome of each row for each of its `draws`, which are uniform in [0, 1). */
export function multinomial(
  context: Context,
  logits: Operand,
  draws: Operand,
  areProbabilities = false,
): Operand {
  checkRank('logits', logits, 2);
  const probabilities = areProbabilities ? asFloat(context, logits) : softmax(context, logits);
  const output = { shape: draws.shape, dtype: 'int32' } as const;
  return context.run(
    Op.multinomial,
    [probabilities, draws],
    output,
    multinomialParams(!areProbabilities),
  );
}
