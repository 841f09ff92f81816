// The attributes that convolutions and pools share.
import * as ops from '../../ops/index.js';
import { type Attributes, numbers, oneOf } from './operator.js';

export const windowAttributes = {
  auto_pad: oneOf('NOTSET', 'VALID', 'SAME_UPPER', 'SAME_LOWER', ''),
  dilations: numbers,
  kernel_shape: numbers,
  pads: numbers,
  strides: numbers,
};

export type WindowAttributes = Attributes<typeof windowAttributes>;

/** One spatial axis. `span` is what the window covers, with its dilation. */
export interface WindowAxis {
  readonly length: number;
  readonly span: number;
  readonly stride: number;
  readonly before: number;
  readonly after: number;
}

export const isSame = ({ auto_pad }: WindowAttributes) => auto_pad.startsWith('SAME');

/** Divides padding between the two ends of an axis. */
export function sharePadding(total: number, { auto_pad }: WindowAttributes) {
  const before = (auto_pad === 'SAME_UPPER' ? Math.floor : Math.ceil)(total / 2);
  return { before, after: total - before };
}

export function windowAxes(
  spatial: number[],
  sizes: number[],
  attributes: WindowAttributes,
): WindowAxis[] {
  const { auto_pad, dilations, pads, strides } = attributes;
  const count = spatial.length;
  ops.check(count >= 1 && count <= 3, () => `it takes one to three spatial axes, not ${count}`);
  for (const [name, list] of Object.entries({ 'the window': sizes, dilations, strides })) {
    if (list?.length || list === sizes) ops.checkCounts(name, list, count, 1);
  }
  if (pads?.length) ops.checkCounts('pads', pads, 2 * count);
  return spatial.map((length, axis) => {
    const [span, stride] = [(sizes[axis] - 1) * (dilations?.[axis] ?? 1) + 1, strides?.[axis] ?? 1];
    const total = Math.max(0, (Math.ceil(length / stride) - 1) * stride + span - length);
    const stated = auto_pad === 'VALID' ? undefined : pads;
    const padding = isSame(attributes)
      ? sharePadding(total, attributes)
      : { before: stated?.[axis] ?? 0, after: stated?.[axis + count] ?? 0 };
    return { length, span, stride, ...padding };
  });
}

export function slidingOf(
  axes: readonly WindowAxis[],
  { dilations }: WindowAttributes,
): ops.Sliding {
  return {
    strides: axes.map(({ stride }) => stride),
    dilations: dilations?.length ? dilations : 1,
    pad: axes.map(({ before, after }) => [before, after]),
    rounding: 'floor',
  };
}
