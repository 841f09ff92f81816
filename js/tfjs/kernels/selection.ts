import {
  type KernelConfig,
  type MultinomialAttrs,
  type MultinomialInputs,
  type NonMaxSuppressionV3Attrs,
  type NonMaxSuppressionV3Inputs,
  type NonMaxSuppressionV4Attrs,
  type NonMaxSuppressionV5Attrs,
  randomUniform,
  type SearchSortedAttrs,
  type SearchSortedInputs,
  type TopKAttrs,
  type TopKInputs,
  type UniqueAttrs,
  type UniqueInputs,
} from '@tensorflow/tfjs-core';
import {
  axisIndex,
  check,
  checkCount,
  checkDtype,
  checkRank,
  multinomial,
  nonMaxSuppression,
  realTypes,
  searchSorted,
  slice,
  take,
  topK,
  unique,
} from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import { type Context, type Given, kernel, type TensorInfo } from './kernel.js';

/** Cuts vectors of the largest possible length down to the count that their op reported. */
function trim(context: Context, vectors: TensorInfo[], count: TensorInfo): TensorInfo[] {
  const [length] = context.read(count);
  return vectors.map((vector) => slice(context, vector, [0], [length]));
}

type SuppressionAttrs = NonMaxSuppressionV3Attrs &
  Partial<NonMaxSuppressionV4Attrs & NonMaxSuppressionV5Attrs>;

function suppress(
  context: Context,
  { boxes, scores }: Given<NonMaxSuppressionV3Inputs>,
  attrs: SuppressionAttrs,
) {
  const { maxOutputSize, iouThreshold = 0.5, scoreThreshold = -Infinity, softNmsSigma = 0 } = attrs;
  checkRank('boxes', boxes, 2);
  const wanted = Math.max(0, Math.ceil(maxOutputSize));
  check(wanted >= 0, () => `maxOutputSize must be a number, but is ${maxOutputSize}`);
  const capacity = attrs.padToMaxOutputSize ? wanted : Math.min(wanted, boxes.shape[0]);
  return nonMaxSuppression(context, boxes, scores, {
    capacity,
    iouThreshold,
    scoreThreshold,
    sigma: softNmsSigma,
  });
}

const suppressionConfig = kernel<NonMaxSuppressionV3Inputs, SuppressionAttrs>;

/** Integers that are equal just where the strings are. */
function stringIdentities(context: Context, x: TensorInfo): TensorInfo {
  const known = new Map<string, number>();
  const identities = context.readStrings(x).map((bytes) => {
    const key = bytes.join();
    if (!known.has(key)) known.set(key, known.size);
    return known.get(key) as number;
  });
  return context.upload(identities, x.shape, 'int32');
}

/** The draws and the result take 2 GB of the heap at this count. */
const maxDraws = 2 ** 28;

/** tfjs-core's seeded stream is public only as a tensor. */
function uniformDraws(context: Context, shape: number[], seed: number): TensorInfo {
  const count = checkedSize(shape);
  check(count <= maxDraws, () => `${count} samples are too many: the limit is ${maxDraws}`);
  const draws = randomUniform(shape, 0, 1, 'float32', seed);
  try {
    return context.upload(draws.dataSync(), shape, 'float32');
  } finally {
    draws.dispose();
  }
}

export const selectionConfigs: KernelConfig[] = [
  kernel<TopKInputs, TopKAttrs>('TopK', (context, { x }, { k }) => topK(context, x, k)),

  suppressionConfig('NonMaxSuppressionV3', (context, inputs, attrs) => {
    const { indices, count } = suppress(context, inputs, attrs);
    return trim(context, [indices], count)[0];
  }),

  suppressionConfig('NonMaxSuppressionV4', (context, inputs, attrs) => {
    const { indices, count } = suppress(context, inputs, attrs);
    return [attrs.padToMaxOutputSize ? indices : trim(context, [indices], count)[0], count];
  }),

  suppressionConfig('NonMaxSuppressionV5', (context, inputs, attrs) => {
    const { indices, selectedScores, count } = suppress(context, inputs, attrs);
    return trim(context, [indices, selectedScores], count);
  }),

  kernel<UniqueInputs, UniqueAttrs>('Unique', (context, { x }, attrs) => {
    checkDtype('x', x, [...realTypes, 'string']);
    const axis = axisIndex(attrs.axis ?? 0, x.shape.length);
    const keys = x.dtype === 'string' ? stringIdentities(context, x) : x;
    const { groups, firsts, count } = unique(context, keys, axis);
    return [take(context, x, trim(context, [firsts], count)[0], axis), groups];
  }),

  kernel<SearchSortedInputs, SearchSortedAttrs>('SearchSorted', (context, inputs, { side }) =>
    searchSorted(context, inputs.sortedSequence, inputs.values, side),
  ),

  kernel<MultinomialInputs, MultinomialAttrs>('Multinomial', (context, { logits }, attrs) => {
    checkRank('logits', logits, 2);
    checkCount('numSamples', attrs.numSamples);
    const draws = uniformDraws(context, [logits.shape[0], attrs.numSamples], attrs.seed);
    return multinomial(context, logits, draws, attrs.normalized);
  }),
];
