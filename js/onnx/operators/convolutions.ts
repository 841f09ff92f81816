import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { swish } from './activations.js';
import { allAxes, sliceAxis } from './layout.js';
import { type Inputs, numbers, type Operators, oneOf, operator } from './operator.js';
import {
  isSame,
  sharePadding,
  slidingOf,
  type WindowAttributes,
  windowAttributes,
  windowAxes,
} from './windows.js';

const kindOf = ({ shape }: Operand, groups: number): ops.ConvKind =>
  groups > 1 && shape[1] === 1 && shape.length <= 4 ? 'depthwise' : 'dense';

/** Turns [outputs, inputs of a group, window...] into one depthwise filter, or one for each group. */
export function layOutFilter(g: Lowering, filter: Operand, groups: number): Operand[] {
  const [outputs, , ...window] = filter.shape;
  ops.checkCount('the number of filters in a group', outputs / groups);
  const moved = ops.transpose(g, filter, [...allAxes(filter).slice(2), 1, 0]);
  if (kindOf(filter, groups) === 'dense') return ops.split(g, moved, -1, groups);
  return [ops.reshaped(moved, [...window, groups, outputs / groups])];
}

/** Runs `convolve` channels last, on each filter that `layOutFilter` gave and its share of the input. */
function inGroups(
  g: Lowering,
  x: Operand,
  bias: Operand | undefined,
  convolve: (x: Operand, filter: Operand) => Operand,
) {
  const filters = g.weights();
  const parts = ops.split(g, ops.channelsLast(g, x), -1, filters.length);
  const y = ops.concat(
    g,
    parts.map((part, at) => convolve(part, filters[at])),
    -1,
  );
  if (bias) ops.checkShape('the bias', bias, y.shape.slice(-1));
  return ops.channelsFirst(g, g.add(y, bias));
}

export function conv(
  g: Lowering,
  [x, filter, bias]: readonly Operand[],
  attributes: WindowAttributes & { group: number },
) {
  const axes = windowAxes(x.shape.slice(2), filter.shape.slice(2), attributes);
  const kind = kindOf(filter, attributes.group);
  return inGroups(g, x, bias, (part, weights) =>
    ops.conv(g, kind, part, weights, slidingOf(axes, attributes)),
  );
}

export const convRow = {
  inputs: 2,
  attributes: { ...windowAttributes, group: 1 },
  weights: {
    inputs: [1],
    prepare: (g: Lowering, [, filter]: Inputs, { group }: { group: number }) =>
      layOutFilter(g, filter, group),
  },
};

export const convolutionOperators: Operators = {
  Conv: operator({ ...convRow, lower: conv }),
  ConvTranspose: operator({
    ...convRow,
    attributes: { ...convRow.attributes, output_padding: numbers, output_shape: numbers },
    lower(g, [x, filter, bias], attributes) {
      const { group, output_padding, output_shape } = attributes;
      const stated = windowAxes(x.shape.slice(2), filter.shape.slice(2), attributes);
      // These are the axes of the convolution that leads back from the output to `x`.
      const axes = stated.map(({ length, span, stride, before, after }, axis) => {
        const reach = (length - 1) * stride + span;
        const full = reach + (output_padding?.[axis] ?? 0);
        const wanted =
          output_shape?.slice(-stated.length)[axis] ??
          (isSame(attributes) ? length * stride : undefined);
        const first =
          wanted === undefined
            ? before
            : sharePadding(Math.max(0, full - wanted), attributes).before;
        const out = wanted ?? full - before - after;
        return { length: out, span, stride, before: first, after: reach - out - first };
      });
      const kind = kindOf(filter, group);
      return inGroups(g, x, bias, (part, weights) => {
        const shape = [
          x.shape[0],
          ...axes.map(({ length }) => length),
          weights.shape[weights.shape.length - 2],
        ];
        return ops.convTranspose(g, kind, part, weights, shape, slidingOf(axes, attributes));
      });
    },
  }),
  CausalConvWithState: operator({
    inputs: 2,
    attributes: { activation: oneOf('none', 'silu', 'swish') },
    weights: { inputs: [1], prepare: (g, [, filter]) => layOutFilter(g, filter, filter.shape[0]) },
    lower(g, [x, filter, bias, past], { activation }) {
      const [[channels, , size], length] = [filter.shape, x.shape[2]];
      const whole = past
        ? ops.concat(g, [past, x], 2)
        : ops.pad(g, x, [
            [0, 0],
            [0, 0],
            [size - 1, 0],
          ]);
      const y = conv(g, [whole, filter, bias], { auto_pad: 'VALID', group: channels } as never);
      return [activation === 'none' ? y : swish(g, y), sliceAxis(g, whole, 2, length, size - 1)];
    },
  }),
};
