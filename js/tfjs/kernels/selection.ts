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
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import {
  multinomialParams,
  nonMaxSuppressionParams,
  searchSortedParams,
} from '../../generated/params.js';
import { checkedSize } from '../../runtime/limits.js';
import { axisIndex, checkCount } from './axes.js';
import { asFloat } from './elementwise.js';
import { gather } from './indexing.js';
import {
  type Context,
  check,
  checkDtype,
  checkRank,
  type Given,
  kernel,
  realTypes,
  reshaped,
  type TensorInfo,
} from './kernel.js';
import { slice } from './layout.js';

const { sizeFromShape } = util;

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
  const shape = [attrs.padToMaxOutputSize ? wanted : Math.min(wanted, boxes.shape[0])];
  const [indices, selectedScores, count] = context.runMany(
    Op.nonMaxSuppression,
    [asFloat(context, boxes), asFloat(context, scores)],
    [
      { shape, dtype: 'int32' },
      { shape, dtype: 'float32' },
      { shape: [], dtype: 'int32' },
    ],
    nonMaxSuppressionParams(iouThreshold, scoreThreshold, softNmsSigma),
  );
  return { indices, selectedScores, count };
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
  kernel<TopKInputs, TopKAttrs>('TopK', (context, { x }, { k }) => {
    checkDtype('x', x, realTypes);
    check(x.shape.length > 0, () => 'x must not be a scalar');
    checkCount('k', k);
    const leading = x.shape.slice(0, -1);
    const rows = sizeFromShape(leading);
    const results = context.runMany(
      Op.topK,
      [reshaped(x, [rows, x.shape[leading.length]])],
      [
        { shape: [rows, k], dtype: x.dtype },
        { shape: [rows, k], dtype: 'int32' },
      ],
    );
    return results.map((result) => reshaped(result, [...leading, k]));
  }),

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
    const [outer, inner] = [x.shape.slice(0, axis), x.shape.slice(axis + 1)].map(sizeFromShape);
    const length = x.shape[axis];
    const [groups, firsts, count] = context.runMany(
      Op.unique,
      [reshaped(keys, [outer, length, inner])],
      [[length], [length], []].map((shape) => ({ shape, dtype: 'int32' })),
    );
    return [gather(context, x, trim(context, [firsts], count)[0], axis), groups];
  }),

  kernel<SearchSortedInputs, SearchSortedAttrs>('SearchSorted', (context, inputs, { side }) => {
    const { sortedSequence, values } = inputs;
    for (const [name, input] of Object.entries({ sortedSequence, values })) {
      checkDtype(name, input, realTypes);
      checkRank(name, input, 2);
    }
    check(side === 'left' || side === 'right', () => `side must be left or right, not ${side}`);
    const output = { shape: values.shape, dtype: 'int32' } as const;
    const params = searchSortedParams(side === 'right');
    return context.run(Op.searchSorted, [sortedSequence, values], output, params);
  }),

  kernel<MultinomialInputs, MultinomialAttrs>('Multinomial', (context, { logits }, attrs) => {
    checkRank('logits', logits, 2);
    checkCount('numSamples', attrs.numSamples);
    const shape = [logits.shape[0], attrs.numSamples];
    const x = asFloat(context, logits);
    const probabilities = attrs.normalized ? x : context.run(Op.softmax, [x], x);
    const inputs = [probabilities, uniformDraws(context, shape, attrs.seed)];
    const params = multinomialParams(!attrs.normalized);
    return context.run(Op.multinomial, inputs, { shape, dtype: 'int32' }, params);
  }),
];
