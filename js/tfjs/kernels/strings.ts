import {
  backend_util,
  type KernelConfig,
  type StaticRegexReplaceAttrs,
  type StaticRegexReplaceInputs,
  type StringNGramsAttrs,
  type StringNGramsInputs,
  type StringSplitAttrs,
  type StringSplitInputs,
  type StringToHashBucketFastAttrs,
  type StringToHashBucketFastInputs,
  util,
} from '@tensorflow/tfjs-core';
import { check, checkCount, checkCounts, checkDtype, checkRank } from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';

type Bytes = Uint8Array;

/** N-grams live in JavaScript's heap, where running out of memory cannot be caught. */
const maxNGramTokens = 2 ** 27;

function readStrings(context: Context, name: string, tensor: TensorInfo): Bytes[] {
  checkDtype(name, tensor, ['string']);
  return context.readStrings(tensor);
}

function join(parts: Bytes[], separator: Bytes): Bytes {
  const length = parts.reduce((sum, part) => sum + part.length + separator.length, 0);
  const joined = new Uint8Array(length - separator.length);
  let at = 0;
  for (const [index, part] of parts.entries()) {
    joined.set(part, at);
    if (index + 1 < parts.length) joined.set(separator, at + part.length);
    at += part.length + separator.length;
  }
  return joined;
}

/** `count` n-grams of one width, sliding over a sequence with `padding` pads at each end. */
interface Windows {
  width: number;
  padding: number;
  count: number;
}

function windowsOver(length: number, attrs: StringNGramsAttrs): Windows[] {
  const { nGramWidths, padWidth, preserveShortSequences } = attrs;
  const windows = nGramWidths.map((width) => {
    const padding = padWidth < 0 ? width - 1 : Math.min(padWidth, width - 1);
    return { width, padding, count: Math.max(0, length + 2 * padding - width + 1) };
  });
  if (!preserveShortSequences || length === 0 || windows.some(({ count }) => count > 0)) {
    return windows;
  }
  const padding = Math.max(padWidth, 0);
  return [{ width: length + 2 * padding, padding, count: 1 }];
}

/** Cuts the data at the splits. */
function sequencesOf(data: Bytes[], splits: number[]): Bytes[][] {
  if (splits.length === 0) return [];
  check(splits[0] === 0, () => `First split value must be 0, got ${splits[0]}`);
  const sequences = splits.slice(1).map((end, index) => {
    check(
      end >= splits[index] && end <= data.length,
      () => `Invalid split value ${end}, must be in [${splits[index]}, ${data.length}]`,
    );
    return data.slice(splits[index], end);
  });
  const last = splits[splits.length - 1];
  check(last === data.length, () => `Last split value must be data size ${data.length}: ${last}`);
  return sequences;
}

function nGramsOf(sequences: Bytes[][], attrs: StringNGramsAttrs): Bytes[][] {
  const [separator, left, right] = [attrs.separator, attrs.leftPad, attrs.rightPad].map((text) =>
    util.encodeString(text),
  );
  const windows = sequences.map(({ length }) => windowsOver(length, attrs));
  const total = windows.flat().reduce((sum, { width, count }) => sum + width * count, 0);
  check(total <= maxNGramTokens, () => `the n-grams hold more than ${maxNGramTokens} tokens`);
  checkedSize([windows.flat().reduce((sum, { count }) => sum + count, 0)], 'string');
  return sequences.map((tokens, index) =>
    windows[index].flatMap(({ width, padding, count }) => {
      if (count === 0) return [];
      const padded = [...Array(padding).fill(left), ...tokens, ...Array(padding).fill(right)];
      return Array.from({ length: count }, (_, at) =>
        join(padded.slice(at, at + width), separator),
      );
    }),
  );
}

/** Each byte of `delimiters` ends a token. With none, each byte of the text is a token. */
function forEachToken(
  text: Bytes,
  delimiters: Bytes,
  skipEmpty: boolean,
  visit: (start: number, end: number) => void,
): void {
  if (delimiters.length === 0) {
    for (let at = 0; at < text.length; at++) visit(at, at + 1);
    return;
  }
  for (let start = 0, end = 0; text.length > 0 && end <= text.length; end++) {
    if (end < text.length && !delimiters.includes(text[end])) continue;
    if (end > start || !skipEmpty) visit(start, end);
    start = end + 1;
  }
}

/** Counts the tokens before it makes any, as too many would end the process. */
function split(texts: Bytes[], delimiters: Bytes, skipEmpty: boolean): Bytes[][] {
  let count = 0;
  const countToken = () => checkedSize([++count], 'string');
  for (const text of texts) forEachToken(text, delimiters, skipEmpty, countToken);
  return texts.map((text) => {
    const tokens: Bytes[] = [];
    forEachToken(text, delimiters, skipEmpty, (...range) => tokens.push(text.subarray(...range)));
    return tokens;
  });
}

export const stringConfigs: KernelConfig[] = [
  kernel<StringNGramsInputs, StringNGramsAttrs>('StringNGrams', (context, inputs, attrs) => {
    const { dataSplits } = inputs;
    checkDtype('dataSplits', dataSplits, ['int32']);
    checkCounts('nGramWidths', attrs.nGramWidths, attrs.nGramWidths?.length, 1);
    check(Number.isInteger(attrs.padWidth), () => `padWidth is ${attrs.padWidth}, no integer`);
    const data = readStrings(context, 'data', inputs.data);
    const splits = Array.from(context.read(dataSplits));
    const sequences = sequencesOf(data, splits);
    // As in TensorFlow, padding alone makes no n-grams when there is no data at all.
    const groups = data.length === 0 ? sequences : nGramsOf(sequences, attrs);
    for (const [index, { length }] of groups.entries()) splits[index + 1] = splits[index] + length;
    const nGrams = groups.flat();
    return [
      context.upload(nGrams, [nGrams.length], 'string'),
      context.upload(splits, dataSplits.shape, 'int32'),
    ];
  }),

  kernel<StringSplitInputs, StringSplitAttrs>('StringSplit', (context, inputs, { skipEmpty }) => {
    checkRank('input', inputs.input, 1);
    checkRank('delimiter', inputs.delimiter, 0);
    const [delimiters] = readStrings(context, 'delimiter', inputs.delimiter);
    const texts = readStrings(context, 'input', inputs.input);
    const rows = split(texts, delimiters, skipEmpty);
    const tokens = rows.flat();
    const indices = rows.flatMap((row, index) => row.flatMap((_, column) => [index, column]));
    const width = rows.reduce((widest, { length }) => Math.max(widest, length), 0);
    return [
      context.upload(indices, [tokens.length, 2], 'int32'),
      context.upload(tokens, [tokens.length], 'string'),
      context.upload([rows.length, width], [2], 'int32'),
    ];
  }),

  kernel<StringToHashBucketFastInputs, StringToHashBucketFastAttrs>(
    'StringToHashBucketFast',
    (context, { input }, { numBuckets }) => {
      checkCount('numBuckets', numBuckets, 1);
      const buckets = readStrings(context, 'input', input).map((text) =>
        util.fingerPrint64(text).modulo(numBuckets).getLowBitsUnsigned(),
      );
      return context.upload(buckets, input.shape, 'int32');
    },
  ),

  kernel<StaticRegexReplaceInputs, StaticRegexReplaceAttrs>(
    'StaticRegexReplace',
    (context, { x }, { pattern, rewrite, replaceGlobal }) => {
      const expression = new RegExp(pattern, replaceGlobal ? 'g' : '');
      const texts = backend_util.fromUint8ToStringArray(readStrings(context, 'x', x));
      const replaced = texts.map((text) => util.encodeString(text.replace(expression, rewrite)));
      return context.upload(replaced, x.shape, 'string');
    },
  ),
];
