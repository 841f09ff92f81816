// Resize. Where each output reads is worked out for each axis here, from the shapes alone.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import { byteRanges } from '../types.js';
import { allAxes } from './layout.js';
import { type Attributes, numbers, type Operators, oneOf, operator, required } from './operator.js';

const resizeAttributes = {
  mode: oneOf('nearest', 'linear', 'cubic'),
  coordinate_transformation_mode: oneOf(
    'half_pixel',
    'half_pixel_symmetric',
    'pytorch_half_pixel',
    'align_corners',
    'asymmetric',
    'tf_half_pixel_for_nn',
    'tf_crop_and_resize',
  ),
  nearest_mode: oneOf('round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'),
  keep_aspect_ratio_policy: oneOf('stretch', 'not_larger', 'not_smaller'),
  antialias: 0,
  axes: numbers,
  cubic_coeff_a: -0.75,
  exclude_outside: 0,
  extrapolation_value: 0,
};

type Settings = Attributes<typeof resizeAttributes>;

interface Axis {
  readonly from: number;
  readonly to: number;
  readonly scale: number;
  /** The new length before it was rounded down. */
  readonly exact: number;
  /** The part that 'tf_crop_and_resize' keeps. */
  readonly region: readonly number[];
}

const single = Math.fround;

/** In float32, so that a tie between two neighbours falls as it does in onnxruntime. */
function positionOf(
  place: number,
  { from, to, scale, exact, region: [start, end] }: Axis,
  settings: Settings,
): number {
  const centered = single(single((place + 0.5) / scale) - 0.5);
  switch (settings.coordinate_transformation_mode) {
    case 'half_pixel':
      return centered;
    case 'half_pixel_symmetric':
      return single((from / 2) * (1 - to / exact) + centered);
    case 'pytorch_half_pixel':
      return to > 1 ? centered : settings.mode === 'cubic' && from > 1 ? -0.5 : 0;
    case 'align_corners':
      return to > 1 ? single((place * (from - 1)) / (exact - 1)) : 0;
    case 'asymmetric':
      return single(place / scale);
    case 'tf_half_pixel_for_nn':
      return single((place + 0.5) / scale);
    default:
      return single((start + (end - start) * (to > 1 ? place / (exact - 1) : 0.5)) * (from - 1));
  }
}

const roundings = {
  round_prefer_floor: (position: number) => Math.ceil(position - 0.5),
  round_prefer_ceil: (position: number) => Math.floor(position + 0.5),
  floor: Math.floor,
  ceil: Math.ceil,
};

const within = (place: number, { from }: Axis) => Math.max(0, Math.min(place, from - 1));

/** Keys's kernel. */
function cubicWeight(distance: number, a: number): number {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? ((distance - 5) * distance + 8) * a * distance - 4 * a : 0;
}

/** Sums a gather for each of the neighbours that an output reads. */
function interpolate(
  g: Lowering,
  x: Operand,
  at: number,
  axis: Axis,
  positions: number[],
  settings: Settings,
) {
  const squeeze = settings.antialias ? Math.min(axis.scale, 1) : 1;
  const reach = Math.ceil((settings.mode === 'cubic' ? 2 : 1) / squeeze);
  const placeOf = (position: number, tap: number) => Math.floor(position) - reach + 1 + tap;
  const weightOf = (position: number, tap: number) => {
    const place = placeOf(position, tap);
    if (settings.exclude_outside && place !== within(place, axis)) return 0;
    const distance = Math.abs(place - position) * squeeze;
    return settings.mode === 'cubic'
      ? cubicWeight(distance, settings.cubic_coeff_a)
      : Math.max(0, 1 - distance);
  };
  const taps = g.table(2 * reach, (tap) => tap);
  const totals = positions.map((position) =>
    taps.reduce((sum, tap) => sum + weightOf(position, tap), 0),
  );
  const shape = x.shape.map((_, other) => (other === at ? axis.to : 1));
  return taps.reduce<Operand | undefined>((sum, tap) => {
    const places = positions.map((position) => within(placeOf(position, tap), axis));
    const weights = g.upload(
      positions.map((position, i) => weightOf(position, tap) / totals[i]),
      shape,
      'float32',
    );
    const neighbours = ops.take(g, x, g.integers(places), at);
    return sum
      ? g.float(Fn.multiplyAdd, neighbours, weights, sum)
      : g.multiply(neighbours, weights);
  }, undefined) as Operand;
}

/** The settings with which the kernel for images reads just these positions of its two axes. */
function kernelSettings(axes: Axis[], positions: number[][], { mode, antialias }: Settings) {
  if (mode === 'cubic' || (antialias && axes.some(({ scale }) => scale < 1))) return undefined;
  const isBilinear = mode === 'linear';
  const choices = [{ halfPixelCenters: true }, { alignCorners: true }, {}];
  return choices
    .map((choice): ops.ResizeSettings => ({ isBilinear, ...choice }))
    .find(({ alignCorners, halfPixelCenters }) =>
      axes.every((axis, at) => {
        const [corner, half] = [
          Number(alignCorners === true && axis.to > 1),
          halfPixelCenters ? 0.5 : 0,
        ];
        const scale = (axis.from - corner) / (axis.to - corner);
        return positions[at].every((wanted, place) => {
          const position = scale * (place + half);
          const read = isBilinear
            ? position - half
            : Math.floor(position + (alignCorners ? 0.5 : 0));
          return (
            Math.abs(within(read, axis) - within(wanted, axis)) <= 2 ** -22 * (1 + Math.abs(wanted))
          );
        });
      }),
    );
}

function resample(g: Lowering, input: Value, axes: Axis[], settings: Settings): Operand {
  const isNearest = settings.mode === 'nearest';
  const exact = axes.map((axis) => g.table(axis.to, (place) => positionOf(place, axis, settings)));
  // Before opset 11, onnxruntime rounds up along an axis that shrinks.
  const roundingOf = ({ scale }: Axis) =>
    roundings[settings.nearest_mode ?? (scale < 1 ? 'ceil' : 'floor')];
  const positions = isNearest ? exact.map((list, at) => list.map(roundingOf(axes[at]))) : exact;
  const crops = settings.coordinate_transformation_mode === 'tf_crop_and_resize';
  const changed = allAxes(input).filter((at) => crops || axes[at].scale !== 1);
  if (axes.some(({ to }) => to === 0))
    return ops.fill(
      g,
      axes.map(({ to }) => to),
      input.dtype,
      0,
    );
  ops.check(!input.shape.includes(0), () => `[${input.shape}] has nothing to resize`);
  let x = isNearest ? input : ops.asFloat(g, input);
  if (changed.length === 0) return input;
  const spatial = allAxes(x).slice(2);
  const isImage = spatial.length > 0 && spatial.length <= 2 && changed[0] >= 2 && !crops;
  const kernel = isImage && kernelSettings(axes.slice(2), positions.slice(2), settings);
  if (kernel) {
    const shape = [axes[0], ...axes.slice(2), axes[1]].map(({ to }) => to);
    const image = ops.resize(
      g,
      ops.asImage(ops.channelsLast(g, x)),
      ops.imageShape(shape).slice(1, 3),
      kernel,
    );
    return ops.cast(g, ops.channelsFirst(g, ops.reshaped(image, shape)), input.dtype);
  }
  for (const at of changed) {
    const axis = axes[at];
    x = isNearest
      ? ops.take(g, x, g.integers(positions[at].map((place) => within(place, axis))), at)
      : interpolate(g, x, at, axis, positions[at], settings);
  }
  for (const at of crops ? changed : []) {
    const isOutside = exact[at].map((position) => Number(position !== within(position, axes[at])));
    const shape = x.shape.map((length, other) => (other === at ? length : 1));
    x = g.where(g.upload(isOutside, shape, 'bool'), settings.extrapolation_value, x);
  }
  if (settings.mode === 'cubic' && input.dtype === 'int32') x = g.float(Fn.round, x);
  // A cubic curve overshoots.
  const range = byteRanges[input.type];
  return ops.cast(g, range ? ops.clamp(g, x, ...range) : x, input.dtype);
}

interface Wanted {
  roi?: number[];
  scales?: number[];
  sizes?: number[];
}

function resize(
  g: Lowering,
  x: Value,
  { roi, scales, sizes }: Wanted,
  settings: Settings,
): Operand {
  const named = settings.axes?.map((axis) => ops.axisIndex(axis, x.shape.length)) ?? allAxes(x);
  const given = (sizes?.length ? sizes : scales) ?? [];
  ops.check(
    given.length === named.length && given.every((value) => value >= 0),
    () => `[${given}] is not a scale or a size for each of ${named.length} axes`,
  );
  const policy = settings.keep_aspect_ratio_policy;
  const ratios = given.map((size, at) => single(size / x.shape[named[at]]));
  const shared = policy === 'not_larger' ? Math.min(...ratios) : Math.max(...ratios);
  const axes = x.shape.map((from, axis): Axis => {
    const at = named.indexOf(axis);
    const region = at >= 0 && roi?.length ? [roi[at], roi[at + named.length]] : [0, 1];
    if (at < 0) return { from, to: from, scale: 1, exact: from, region };
    if (given === sizes && policy === 'stretch')
      return { from, to: given[at], scale: ratios[at], exact: given[at], region };
    const scale = given === sizes ? shared : given[at];
    const exact = single(scale * from);
    return {
      from,
      to: given === sizes ? Math.round(exact) : Math.floor(exact),
      scale,
      exact,
      region,
    };
  });
  return resample(g, x, axes, settings);
}

/** Before opset 11 there was one way to place the samples. */
function upsample(g: Lowering, x: Value, scales: number[], mode: Settings['mode']): Operand {
  return resize(g, x, { scales }, {
    mode,
    coordinate_transformation_mode: 'asymmetric',
  } as Settings);
}

const oldMode = oneOf('nearest', 'linear');

const upsampleByInput = operator({
  inputs: 2,
  attributes: { mode: oldMode },
  settings: [1],
  lower: (g, [x, scales], { mode }) => upsample(g, x, g.list(scales), mode),
});

export const resizeOperators: Operators = {
  Upsample: operator({
    attributes: { mode: oldMode, scales: required(numbers) },
    lower: (g, [x], { mode, scales }) => upsample(g, x, scales, mode),
  }),
  'Upsample@9': upsampleByInput,
  Resize: upsampleByInput,
  'Resize@11': operator({
    attributes: resizeAttributes,
    settings: [1, 2, 3],
    lower: (g, [x, roi, scales, sizes], settings) =>
      resize(g, x, { roi: g.list(roi), scales: g.list(scales), sizes: g.list(sizes) }, settings),
  }),
};
