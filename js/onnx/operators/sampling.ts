// Ops that read an image between its pixels, at places that are computed.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { inRange } from './indexing.js';
import { countAlong } from './layout.js';
import {
  type Attribute,
  type Attributes,
  mapped,
  type Operators,
  oneOf,
  operator,
} from './operator.js';

/** One of the neighbours of each position along an axis. Its place is a whole float32. */
interface Tap {
  readonly place: Operand;
  readonly weight: Operand;
}

function linearTaps(g: Lowering, position: Operand): Tap[] {
  const low = g.float(Fn.floor, position);
  const fraction = g.subtract(position, low);
  return [
    { place: low, weight: g.subtract(1, fraction) },
    { place: g.add(low, 1), weight: fraction },
  ];
}

/** Keys's kernel with a = -0.75, as polynomials of the distance. */
function cubicTaps(g: Lowering, position: Operand): Tap[] {
  const low = g.float(Fn.floor, position);
  return [-1, 0, 1, 2].map((offset) => {
    const place = g.add(low, offset);
    const distance = g.float(Fn.abs, g.subtract(position, place));
    const [first, ...rest] =
      offset === 0 || offset === 1 ? [1.25, -2.25, 0, 1] : [-0.75, 3.75, -6, 3];
    const weight = rest.reduce(
      (sum, term) => g.float(Fn.multiplyAdd, sum, distance, term),
      g.operand(first),
    );
    return { place, weight };
  });
}

/**
 * Sums the weighted pixels of an image [batch, spatial..., channels], for each choice of a tap on each
 * axis. Taps are [batch, ...], and those outside the image read zeros. Channels come last.
 */
function sample(g: Lowering, image: Operand, tapsByAxis: Tap[][], firstPixel: Operand): Operand {
  const pixels = ops.reshaped(image, [
    ops.sizeOf(image.shape.slice(0, -1)),
    ...image.shape.slice(-1),
  ]);
  let corners = [{ pixel: firstPixel, weight: g.operand(1), isInside: g.operand(1, 'bool') }];
  for (const [axis, taps] of tapsByAxis.entries()) {
    const [length, stride] = [image.shape[axis + 1], ops.sizeOf(image.shape.slice(axis + 2, -1))];
    corners = taps.flatMap(({ place, weight }) => {
      const isInside = g.and(g.less(-1, place), g.less(place, length));
      const offset = g.multiply(ops.cast(g, place, 'int32'), stride);
      return corners.map((corner) => ({
        pixel: g.add(corner.pixel, offset),
        weight: g.multiply(corner.weight, weight),
        isInside: g.and(corner.isInside, isInside),
      }));
    });
  }
  return corners
    .map(({ pixel, weight, isInside }) =>
      g.multiply(
        ops.take(g, pixels, g.where(isInside, pixel, -1)),
        ops.reshaped(weight, [...weight.shape, 1]),
      ),
    )
    .reduce((sum, term) => g.add(sum, term));
}

const gridAttributes = {
  align_corners: 0,
  // Before opset 20 the names began with 'bi'.
  mode: mapped(oneOf('linear', 'nearest', 'cubic', 'bilinear', 'bicubic'), (name) =>
    name.replace('bi', ''),
  ),
  padding_mode: oneOf('zeros', 'border', 'reflection'),
};

/** `coordinate` runs from -1 to 1 over an axis of that length. */
function gridTaps(
  g: Lowering,
  coordinate: Operand,
  length: number,
  { align_corners, mode, padding_mode }: Attributes<typeof gridAttributes>,
): Tap[] {
  const span = align_corners ? length - 1 : length;
  const start = align_corners ? 0 : -0.5;
  const position = g.add(g.multiply(g.add(coordinate, 1), span / 2), start);
  const padded = (place: Operand) => {
    if (padding_mode === 'zeros') return place;
    if (padding_mode === 'border' || span === 0) return ops.clamp(g, place, 0, length - 1);
    const phase = g.float(Fn.mod, g.subtract(place, start), 2 * span);
    return ops.clamp(
      g,
      g.subtract(span + start, g.float(Fn.abs, g.subtract(phase, span))),
      0,
      length - 1,
    );
  };
  if (mode === 'nearest')
    return [
      {
        place: g.float(Fn.round, padded(position)),
        weight: ops.fill(g, position.shape, 'float32', 1),
      },
    ];
  if (mode === 'linear') return linearTaps(g, padded(position));
  return cubicTaps(g, position).map(({ place, weight }) => ({ place: padded(place), weight }));
}

const roiAttributes = {
  mode: oneOf('avg'),
  output_height: 1,
  output_width: 1,
  sampling_ratio: 0,
  spatial_scale: 1,
};

/** Every box gets as many samples as the largest needs, and those past its own count weigh nothing. */
const roiAlign = (transform: Attribute<'half_pixel' | 'output_half_pixel'>) =>
  operator({
    inputs: 3,
    attributes: { ...roiAttributes, coordinate_transformation_mode: transform },
    *step(
      g,
      [x, boxes, batches],
      {
        output_height,
        output_width,
        sampling_ratio,
        spatial_scale,
        coordinate_transformation_mode,
      },
    ) {
      ops.checkRank('the input', x, 4);
      const [[images, channels, height, width], [count]] = [x.shape, batches.shape];
      ops.checkShape('the boxes', boxes, [count, 4]);
      if (count === 0) return ops.fill(g, [0, channels, output_height, output_width], 'float32', 0);
      const isCentred = coordinate_transformation_mode === 'half_pixel';
      const perBox = (values: Operand) => ops.reshaped(values, [count, 1, 1, 1, 1]);
      const [left, top, right, bottom] = ops
        .unstack(g, g.add(g.multiply(boxes, spatial_scale), isCentred ? -0.5 : 0), 1)
        .map(perBox);
      const tapsByAxis: Tap[][] = [];
      // The samples are [box, row, column, sample of the row, sample of the column].
      for (const [axis, first, last, cells, length] of [
        [1, top, bottom, output_height, height],
        [2, left, right, output_width, width],
      ] as const) {
        const cell = g.float(
          Fn.divide,
          ops.clamp(g, g.subtract(last, first), isCentred ? -Infinity : 1, Infinity),
          cells,
        );
        const own =
          sampling_ratio > 0
            ? g.operand(sampling_ratio)
            : ops.clamp(g, g.float(Fn.ceil, cell), 1, Infinity);
        const [most] = yield* g.fetch(ops.max(g, own, undefined));
        const [cellNumber, sampleNumber] = [
          countAlong(g, cells, axis, 5),
          countAlong(g, most, axis + 2, 5),
        ].map((n) => ops.asFloat(g, n));
        const position = g.add(
          first,
          g.multiply(cell, g.add(cellNumber, g.float(Fn.divide, g.add(sampleNumber, 0.5), own))),
        );
        const isOutside = g.or(g.less(position, -1), g.less(length, position));
        const share = g.where(
          isOutside,
          0,
          g.where(g.less(sampleNumber, own), g.float(Fn.reciprocal, own), 0),
        );
        const taps = linearTaps(g, ops.clamp(g, position, 0, length - 1));
        tapsByAxis.push(
          taps.map(({ place, weight }) => ({ place, weight: g.multiply(weight, share) })),
        );
      }
      const firstPixel = perBox(g.multiply(inRange(g, batches, images), height * width));
      return ops.channelsFirst(
        g,
        ops.sum(g, sample(g, ops.channelsLast(g, x), tapsByAxis, firstPixel), [3, 4]),
      );
    },
  });

export const samplingOperators: Operators = {
  GridSample: operator({
    inputs: 2,
    attributes: gridAttributes,
    lower(g, [x, grid], attributes) {
      const [batch, , ...spatial] = x.shape;
      ops.check(
        spatial.length >= 1 && spatial.length <= 3,
        () => `[${x.shape}] must have one to three spatial axes`,
      );
      ops.checkRank('the grid', grid, x.shape.length);
      ops.checkShape('the grid', grid, [batch, ...grid.shape.slice(1, -1), spatial.length]);
      // The grid gives the innermost axis first.
      const coordinates = ops.unstack(g, grid, -1).reverse();
      const taps = coordinates.map((coordinate, axis) =>
        gridTaps(g, coordinate, spatial[axis], attributes),
      );
      const firstPixel = g.multiply(
        countAlong(g, batch, 0, spatial.length + 1),
        ops.sizeOf(spatial),
      );
      return ops.cast(
        g,
        ops.channelsFirst(g, sample(g, ops.channelsLast(g, ops.asFloat(g, x)), taps, firstPixel)),
        x.dtype,
      );
    },
  }),
  AffineGrid: operator({
    inputs: 2,
    attributes: { align_corners: 0 },
    settings: [1],
    lower(g, [matrices, size], { align_corners }) {
      const [batch, , ...spatial] = g.list(size);
      const coordinates = spatial.map((length, axis) => {
        const step = 2 / (align_corners ? Math.max(length - 1, 1) : length);
        const line = ops.sequence(g, length, 'float32', align_corners ? -1 : step / 2 - 1, step);
        return ops.broadcastTo(
          g,
          ops.reshaped(
            line,
            spatial.map((_, at) => (at === axis ? length : 1)),
          ),
          spatial,
        );
      });
      const points = ops.stack(
        g,
        [...coordinates.reverse(), ops.fill(g, spatial, 'float32', 1)],
        -1,
      );
      const rows = ops.reshaped(points, [ops.sizeOf(spatial), spatial.length + 1]);
      ops.checkShape('theta', matrices, [batch, spatial.length, spatial.length + 1]);
      return ops.reshaped(ops.matMul(g, rows, matrices, false, true), [
        batch,
        ...spatial,
        spatial.length,
      ]);
    },
  }),
  RoiAlign: roiAlign(oneOf('output_half_pixel', 'half_pixel')),
  'RoiAlign@16': roiAlign(oneOf('half_pixel', 'output_half_pixel')),
};
