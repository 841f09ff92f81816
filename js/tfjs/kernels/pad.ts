import {
  type KernelConfig,
  type MirrorPadAttrs,
  type MirrorPadInputs,
  type PadV2Attrs,
  type PadV2Inputs,
  util,
} from '@tensorflow/tfjs-core';
import { mirrorPad, pad } from '../../ops/index.js';
import { overStrings } from '../strings.js';
import { kernel } from './kernel.js';

const padConfig = kernel<PadV2Inputs, PadV2Attrs>('PadV2', (context, { x }, attrs) => {
  const { paddings, constantValue } = attrs;
  if (x.dtype !== 'string') return pad(context, x, paddings, Number(constantValue ?? 0));
  const filler = context.upload([util.encodeString(`${constantValue || ''}`)], [], 'string');
  const fillerStandIn = 1;
  return overStrings(context, [filler, x], ([, standIn]) =>
    pad(context, standIn, paddings, fillerStandIn),
  );
});

export const mirrorPadConfig = kernel<MirrorPadInputs, MirrorPadAttrs>(
  'MirrorPad',
  (context, { x }, { paddings, mode }) => mirrorPad(context, x, paddings, mode),
);

export const padConfigs: KernelConfig[] = [padConfig, mirrorPadConfig];
