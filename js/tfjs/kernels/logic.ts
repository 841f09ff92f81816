import {
  type BinaryInputs,
  backend_util,
  type KernelConfig,
  type SelectInputs,
  type UnaryInputs,
  upcastType,
} from '@tensorflow/tfjs-core';
import { Fn } from '../../generated/ops.js';
import * as ops from '../../ops/index.js';
import { apply, asFloat, castReal, reshaped, select } from '../../ops/index.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';

/** Replaces each string by its place in sorted order, which compares as the string does. */
function stringRanks(context: Context, tensors: TensorInfo[]): TensorInfo[] {
  const texts = tensors.map((x) => backend_util.fromUint8ToStringArray(context.readStrings(x)));
  const sorted = [...new Set(texts.flat())].sort();
  const ranks = new Map(sorted.map((text, rank) => [text, rank]));
  return tensors.map(({ shape }, i) => {
    const values = Int32Array.from(texts[i], (text) => ranks.get(text) as number);
    return context.upload(values, shape, 'int32');
  });
}

function compare(context: Context, a: TensorInfo, b: TensorInfo, float: Fn, int: Fn): TensorInfo {
  return a.dtype === 'string' && b.dtype === 'string'
    ? apply(context, int, stringRanks(context, [a, b]), 'bool')
    : ops.compare(context, a, b, float, int);
}

const comparison = (name: string, float: Fn, int: Fn) =>
  kernel<BinaryInputs>(name, (context, { a, b }) => compare(context, a, b, float, int));

const swappedComparison = (name: string, float: Fn, int: Fn) =>
  kernel<BinaryInputs>(name, (context, { a, b }) => compare(context, b, a, float, int));

const classification = (name: string, fn: Fn) =>
  kernel<UnaryInputs>(name, (context, { x }) => apply(context, fn, [asFloat(context, x)], 'bool'));

const asBool = (context: Context, x: TensorInfo) => castReal(context, x, 'bool');

const connective = (name: string, fn: Fn) =>
  kernel<BinaryInputs>(name, (context, { a, b }) =>
    apply(context, fn, [asBool(context, a), asBool(context, b)], 'bool'),
  );

/** A condition of rank 1 picks whole rows. */
const selectConfig = kernel<SelectInputs>('Select', (context, { condition, t, e }) => {
  const dtype = upcastType(t.dtype, e.dtype);
  const picksRows = condition.shape.length === 1 && t.shape.length > 1;
  const shape = picksRows ? t.shape.map((_, axis) => condition.shape[axis] ?? 1) : condition.shape;
  return select(context, reshaped(condition, shape), t, e, dtype);
});

export const logicConfigs: KernelConfig[] = [
  comparison('Equal', Fn.equal, Fn.equalInt),
  comparison('NotEqual', Fn.notEqual, Fn.notEqualInt),
  comparison('Less', Fn.less, Fn.lessInt),
  comparison('LessEqual', Fn.lessEqual, Fn.lessEqualInt),
  swappedComparison('Greater', Fn.less, Fn.lessInt),
  swappedComparison('GreaterEqual', Fn.lessEqual, Fn.lessEqualInt),
  classification('IsNan', Fn.isNan),
  classification('IsInf', Fn.isInf),
  classification('IsFinite', Fn.isFinite),
  connective('LogicalAnd', Fn.logicalAnd),
  connective('LogicalOr', Fn.logicalOr),
  connective('LogicalXor', Fn.notEqualInt),
  kernel<UnaryInputs>('LogicalNot', (context, { x }) =>
    apply(context, Fn.logicalNot, [asBool(context, x)], 'bool'),
  ),
  selectConfig,
];
