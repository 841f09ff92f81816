import {
  type KernelConfig,
  MirrorPad,
  type MirrorPadAttrs,
  type MirrorPadInputs,
  PadV2,
  type PadV2Attrs,
  type PadV2Inputs,
  util,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { mirrorPadParams, padParams, pushPadAxis } from '../../generated/params.js';
import { valueBits } from '../../runtime/bits.js';
import { checkPairs } from './axes.js';
import { type Context, check, kernel, type TensorInfo } from './kernel.js';
import { move, overStrings } from './strings-layout.js';

function pad(context: Context, op: Op, x: TensorInfo, paddings: number[][], extra: number[]) {
  checkPairs('paddings', paddings, x.shape.length);
  const shape = paddings.map(([before, after], axis) => before + x.shape[axis] + after);
  if (util.arraysEqual(shape, x.shape)) return x;
  const params: number[] = [];
  for (const [before] of paddings) pushPadAxis(params, before);
  return move(context, op, x, shape, params.concat(extra));
}

const padConfig = kernel<PadV2Inputs, PadV2Attrs>(PadV2, (context, { x }, attrs) => {
  const { paddings, constantValue } = attrs;
  if (x.dtype !== 'string') {
    const bits = valueBits(Number(constantValue ?? 0), x.dtype);
    return pad(context, Op.pad, x, paddings, padParams(bits, 0));
  }
  const filler = context.upload([util.encodeString(`${constantValue || ''}`)], [], 'string');
  const fillerStandIn = 1;
  return overStrings(context, [filler, x], ([, standIn]) =>
    pad(context, Op.pad, standIn, paddings, padParams(fillerStandIn, 0)),
  );
});

export const mirrorPadConfig = kernel<MirrorPadInputs, MirrorPadAttrs>(
  MirrorPad,
  (context, { x }, { paddings, mode }) => {
    check(
      mode === 'reflect' || mode === 'symmetric',
      () => `mode must be 'reflect' or 'symmetric', but is ${mode}`,
    );
    return pad(context, Op.mirrorPad, x, paddings, mirrorPadParams(mode === 'reflect'));
  },
);

export const padConfigs: KernelConfig[] = [padConfig, mirrorPadConfig];
