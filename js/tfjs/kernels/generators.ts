import {
  type BroadcastArgsInputs,
  backend_util,
  type DataType,
  type FillAttrs,
  type KernelConfig,
  type LinSpaceAttrs,
  type OneHotAttrs,
  type OneHotInputs,
  type RangeAttrs,
  type UnaryInputs,
  util,
} from '@tensorflow/tfjs-core';
import { Fn, Op } from '../../generated/ops.js';
import { fillParams, rangeParams } from '../../generated/params.js';
import { valueBits } from '../../runtime/bits.js';
import { checkedSize } from '../../runtime/limits.js';
import { apply, cast, castReal } from './elementwise.js';
import {
  type Context,
  check,
  checkDtype,
  kernel,
  realTypes,
  reshaped,
  type TensorInfo,
} from './kernel.js';

export function fill(
  context: Context,
  shape: number[],
  dtype: DataType,
  value: number | string,
): TensorInfo {
  if (dtype !== 'string') {
    return context.run(Op.fill, [], { shape, dtype }, fillParams(valueBits(Number(value), dtype)));
  }
  const strings = Array(checkedSize(shape, dtype)).fill(util.encodeString(String(value)));
  return context.upload(strings, shape, dtype);
}

export function sequence(context: Context, length: number, dtype: DataType, start = 0, step = 1) {
  return context.run(Op.range, [], { shape: [length], dtype }, rangeParams(start, step));
}

/** For each index, a row of `depth` that is true there, and so all false if it is out of range. */
function oneHotMask(context: Context, indices: TensorInfo, depth: number): TensorInfo {
  const column = reshaped(indices, [...indices.shape, 1]);
  return apply(context, Fn.equalInt, [column, sequence(context, depth, 'int32')], 'bool');
}

const filledLike = (name: string, value: number) =>
  kernel<UnaryInputs>(name, (context, { x }) => {
    checkDtype('x', x, [...realTypes, 'complex64']);
    return fill(context, x.shape, x.dtype, value);
  });

/** As on cpu, the default step of 1 counts down when the stop lies below the start. */
const rangeConfig = kernel<unknown, RangeAttrs>('Range', (context, _, attrs) => {
  const { start, stop, step, dtype } = attrs;
  check(realTypes.includes(dtype), () => `${dtype} is not supported`);
  const leadsAway = start < stop ? step < 0 : step > 1;
  const length = leadsAway ? 0 : Math.abs(Math.ceil((stop - start) / step));
  const signedStep = stop < start && step === 1 ? -1 : step;
  const numeric = dtype === 'float32' ? dtype : 'int32';
  return cast(context, sequence(context, length, numeric, start, signedStep), dtype);
});

export const generatorConfigs: KernelConfig[] = [
  kernel<unknown, FillAttrs>('Fill', (context, _, { shape, dtype, value }) =>
    fill(context, shape, dtype ?? util.inferDtype(value), value),
  ),
  filledLike('ZerosLike', 0),
  filledLike('OnesLike', 1),
  rangeConfig,

  kernel<unknown, LinSpaceAttrs>('LinSpace', (context, _, { start, stop, num }) =>
    sequence(context, num, 'float32', start, num > 1 ? (stop - start) / (num - 1) : 0),
  ),

  kernel<OneHotInputs, OneHotAttrs>('OneHot', (context, { indices }, attrs) => {
    const { depth, onValue, offValue, dtype } = attrs;
    check(realTypes.includes(dtype), () => `${dtype} is not supported`);
    const mask = oneHotMask(context, castReal(context, indices, 'int32'), depth);
    if (onValue === 1 && Object.is(offValue, 0)) return cast(context, mask, dtype);
    const levels = [onValue, offValue].map((value) => fill(context, [], dtype, value));
    return apply(context, Fn.select, [mask, ...levels], dtype);
  }),

  kernel<UnaryInputs>('Diag', (context, { x }) => {
    checkDtype('x', x, realTypes);
    const size = util.sizeFromShape(x.shape);
    const diagonal = oneHotMask(context, sequence(context, size, 'int32'), size);
    const args = [diagonal, reshaped(x, [size]), fill(context, [], x.dtype, 0)];
    return reshaped(apply(context, Fn.select, args, x.dtype), [...x.shape, ...x.shape]);
  }),

  kernel<BroadcastArgsInputs>('BroadcastArgs', (context, { s0, s1 }) => {
    const [a, b] = [s0, s1].map((shape) => Array.from(context.read(shape)));
    const shape = backend_util.assertAndGetBroadcastShape(a, b);
    return context.upload(shape, [shape.length], 'int32');
  }),
];
