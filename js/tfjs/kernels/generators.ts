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
import * as ops from '../../ops/index.js';
import { cast, check, checkDtype, diag, oneHot, realTypes, sequence } from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';

function fill(
  context: Context,
  shape: number[],
  dtype: DataType,
  value: number | string,
): TensorInfo {
  if (dtype !== 'string') return ops.fill(context, shape, dtype, Number(value));
  const strings = Array(checkedSize(shape, dtype)).fill(util.encodeString(String(value)));
  return context.upload(strings, shape, dtype);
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
    return oneHot(context, indices, depth, dtype, onValue, offValue);
  }),

  kernel<UnaryInputs>('Diag', (context, { x }) => diag(context, x)),

  kernel<BroadcastArgsInputs>('BroadcastArgs', (context, { s0, s1 }) => {
    const [a, b] = [s0, s1].map((shape) => Array.from(context.read(shape)));
    const shape = backend_util.assertAndGetBroadcastShape(a, b);
    return context.upload(shape, [shape.length], 'int32');
  }),
];
