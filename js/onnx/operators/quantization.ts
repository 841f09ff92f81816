// The ops that compute on 8-bit values, each as ONNX defines it.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import type { ElementType } from '../types.js';
import { conv, convRow, layOutFilter } from './convolutions.js';
import { allAxes } from './layout.js';
import {
  type Inputs,
  ignored,
  type Operators,
  oneOf,
  operator,
  type Result,
  typed,
} from './operator.js';
import { matMul } from './products.js';
import { type WindowAttributes, windowAxes } from './windows.js';

/** Which values share a scale: all, those at one place of `axis`, or a block along it. */
interface Sharing {
  readonly axis: number;
  readonly block_size?: number;
}

/** Gives a scale or a zero point a shape that broadcasts to `shape`. */
function spread(g: Lowering, part: Operand, shape: number[], { axis: along, block_size }: Sharing) {
  if (ops.sizeOf(part.shape) === 1) return ops.reshaped(part, []);
  const axis = ops.axisIndex(along, shape.length);
  const withLength = (length: number) => shape.map((own, at) => (at === axis ? length : own));
  if (!block_size) {
    ops.checkShape('a scale or a zero point', part, [shape[axis]]);
    return ops.reshaped(part, [shape[axis], ...shape.slice(axis + 1).fill(1)]);
  }
  ops.checkCount('block_size', block_size, 1);
  const [blocks, size] = [Math.ceil(shape[axis] / block_size), Math.min(block_size, shape[axis])];
  ops.checkShape('a scale or a zero point', part, withLength(blocks));
  const rows = ops.reshaped(part, [
    ops.sizeOf(part.shape.slice(0, axis + 1)),
    1,
    ops.sizeOf(shape.slice(axis + 1)),
  ]);
  const repeated = ops.reshaped(ops.tile(g, rows, [1, size, 1]), withLength(blocks * size));
  return ops.slice(
    g,
    repeated,
    shape.map(() => 0),
    shape,
  );
}

const perTensor = { axis: 0 };

export function centred(g: Lowering, x: Operand, zero?: Operand, sharing: Sharing = perTensor) {
  return zero ? g.subtract(x, spread(g, zero, x.shape, sharing)) : x;
}

export function dequantize(
  g: Lowering,
  [x, scale, zero]: readonly (Operand | undefined)[],
  sharing: Sharing = perTensor,
): Operand {
  ops.check(x !== undefined && scale !== undefined, () => 'it lacks a tensor or its scale');
  return g.float(Fn.multiply, centred(g, x, zero, sharing), spread(g, scale, x.shape, sharing));
}

/** Rounds half to even, adds the zero point, and saturates. */
function toBytes(g: Lowering, steps: Operand, zero: Operand | undefined, type: ElementType) {
  ops.check(type === 'uint8' || type === 'int8', () => `it cannot quantise to ${type}`);
  const whole = g.float(Fn.round, steps);
  const least = type === 'int8' ? -128 : 0;
  const clamped = ops.clamp(g, zero ? g.float(Fn.add, whole, zero) : whole, least, least + 255);
  return typed(ops.cast(g, clamped, 'int32'), type);
}

function quantize(
  g: Lowering,
  x: Operand,
  [scale, zero]: Inputs,
  type: ElementType,
  sharing: Sharing = perTensor,
): Result {
  const steps = g.float(Fn.divide, x, spread(g, scale, x.shape, sharing));
  return toBytes(g, steps, zero && spread(g, zero, x.shape, sharing), zero?.type ?? type);
}

export function quantizeDynamically(g: Lowering, x: Operand): Result[] {
  const low = g.float(Fn.minimum, ops.min(g, x, undefined), 0);
  const high = g.float(Fn.maximum, ops.max(g, x, undefined), 0);
  const scale = g.where(
    g.equal(low, high),
    g.operand(1),
    g.float(Fn.divide, g.subtract(high, low), 255),
  );
  const zero = toBytes(g, g.float(Fn.divide, g.float(Fn.negate, low), scale), undefined, 'uint8');
  return [toBytes(g, g.float(Fn.divide, x, scale), zero, 'uint8'), scale, zero];
}

/** A list of scales or zero points for the left-hand matrix has one for each row. */
const byRow = (part: Operand) =>
  part.shape.length === 1
    ? ops.reshaped(part, part.shape[0] === 1 ? [] : [...part.shape, 1])
    : part;

export function matMulInteger(g: Lowering, [a, b, aZero, bZero]: readonly Operand[]): Operand {
  return matMul(g, aZero ? g.subtract(a, byRow(aZero)) : a, bZero ? g.subtract(b, bZero) : b);
}

/** Adds up one product for each tap of the window, as float32 would round the sums. */
function convInteger(
  g: Lowering,
  [input, weights, inputZero, weightsZero]: Inputs,
  attributes: WindowAttributes & { group: number },
): Operand {
  const { group, dilations } = attributes;
  const [[batch, channels], [outputs, depth, ...window]] = [input.shape, weights.shape];
  const axes = windowAxes(input.shape.slice(2), window, attributes);
  ops.checkCount('the number of filters in a group', outputs / group);
  ops.check(channels === group * depth, () => `[${weights.shape}] does not fit [${input.shape}]`);
  const paddings = axes.map(({ before, after }) => [before, after]);
  const x = ops.pad(g, centred(g, input, inputZero), [[0, 0], [0, 0], ...paddings]);
  const filter = centred(g, weights, weightsZero);
  const lengths = axes.map(
    ({ span, stride }, at) => Math.floor((x.shape[at + 2] - span) / stride) + 1,
  );
  const steps = [1, 1, ...axes.map(({ stride }) => stride)];
  const products = g.table(ops.sizeOf(window), (tap) => {
    const place = window.map(
      (size, at) => Math.floor(tap / ops.sizeOf(window.slice(at + 1))) % size,
    );
    const begin = place.map((offset, at) => offset * (dilations?.[at] ?? 1));
    const pixels = ops.slice(g, x, [0, 0, ...begin], [batch, channels, ...lengths], steps);
    const matrices = ops.slice(
      g,
      filter,
      [0, 0, ...place],
      [outputs, depth, ...place.map(() => 1)],
    );
    return ops.matMul(
      g,
      ops.reshaped(matrices, [group, outputs / group, depth]),
      ops.reshaped(pixels, [batch, group, depth, ops.sizeOf(lengths)]),
    );
  });
  const sum = products.reduce((a, b) => g.add(a, b));
  return typed(ops.reshaped(sum, [batch, outputs, ...lengths]), 'int32');
}

/** Numbers of onnx.proto's types. 0 leaves the type to the inputs. */
const [float32, uint8, int8] = [1, 2, 3];
const sharingAttributes = { axis: 1, block_size: 0 };

export const quantizationOperators: Operators = {
  QuantizeLinear: operator({
    inputs: 2,
    attributes: {
      ...sharingAttributes,
      output_dtype: oneOf(0, uint8, int8),
      precision: oneOf(0, float32),
      saturate: ignored,
    },
    lower: (g, [x, ...parts], attributes) =>
      quantize(g, x, parts, attributes.output_dtype === int8 ? 'int8' : 'uint8', attributes),
  }),
  DequantizeLinear: operator({
    inputs: 2,
    takesFourBits: true,
    attributes: { ...sharingAttributes, output_dtype: ignored },
    lower: dequantize,
  }),
  DynamicQuantizeLinear: operator({ lower: (g, [x]) => quantizeDynamically(g, x) }),
  MatMulInteger: operator({
    inputs: 2,
    lower: (g, inputs) => typed(matMulInteger(g, inputs), 'int32'),
  }),
  ConvInteger: operator({ inputs: 2, attributes: convRow.attributes, lower: convInteger }),
  QLinearMatMul: operator({
    inputs: 8,
    weights: {
      inputs: [3, 5],
      prepare: (g, [, , , b, , zero]) => [g.float(Fn.subtract, b, zero)],
    },
    lower(g, [a, aScale, aZero, , bScale, , scale, zero]) {
      const sums = matMul(g, g.float(Fn.subtract, a, byRow(aZero)), g.weights()[0]);
      const factor = g.float(Fn.divide, g.multiply(byRow(aScale), bScale), byRow(scale));
      return toBytes(g, g.multiply(sums, factor), byRow(zero), zero.type);
    },
  }),
  QLinearConv: operator({
    inputs: 8,
    attributes: convRow.attributes,
    weights: {
      inputs: [3, 5],
      prepare: (g, [, , , filter, , zero], { group }) =>
        layOutFilter(g, ops.asFloat(g, centred(g, filter, zero)), group),
    },
    lower(g, [x, xScale, xZero, filter, filterScale, , scale, zero, bias], attributes) {
      const input = ops.asFloat(g, centred(g, x, xZero));
      // Winograd's method misses the whole numbers by a little, which would decide ties.
      const sums = g.float(
        Fn.round,
        conv(g, [input, filter, bias && ops.asFloat(g, bias)], attributes),
      );
      const factor = g.float(Fn.divide, g.multiply(xScale, filterScale), scale);
      return toBytes(
        g,
        g.multiply(sums, spread(g, factor, sums.shape, { axis: 1 })),
        zero,
        zero.type,
      );
    },
  }),
};

/** An op between a dequantisation and a quantisation. Each tensor comes with its scale and zero point. */
const onFloats =
  (count: number, compute: (g: Lowering, xs: Operand[], attributes: never) => Operand) =>
  (g: Lowering, inputs: Inputs, attributes: object) => {
    const xs = g.table(count, (at) => dequantize(g, inputs.slice(3 * at)));
    ops.check(inputs[3 * count] !== undefined, () => "it lacks its output's scale");
    return quantize(
      g,
      compute(g, xs, attributes as never),
      inputs.slice(3 * count),
      inputs[0].type,
    );
  };

export const microsoftQuantizationOperators: Operators = {
  QuantizeLinear: quantizationOperators.QuantizeLinear,
  DequantizeLinear: quantizationOperators.DequantizeLinear,
  QLinearAdd: operator({ lower: onFloats(2, (g, [a, b]) => g.add(a, b)) }),
  QLinearMul: operator({ lower: onFloats(2, (g, [a, b]) => g.multiply(a, b)) }),
  QLinearSigmoid: operator({ lower: onFloats(1, (g, [x]) => g.float(Fn.sigmoid, x)) }),
  QLinearLeakyRelu: operator({
    attributes: { alpha: 0.01 },
    lower: onFloats(1, (g, [x], { alpha }) => g.float(Fn.prelu, x, alpha)),
  }),
  QLinearGlobalAveragePool: operator({
    attributes: { channels_last: oneOf(0) },
    lower: onFloats(1, (g, [x]) => {
      const axes = allAxes(x).slice(2);
      return ops.reshaped(ops.mean(g, x, axes), ops.keptShape(x.shape, axes));
    }),
  }),
  QLinearConcat: operator({
    inputs: 4,
    attributes: { axis: 0 },
    lower(g, [scale, zero, ...parts]: readonly Value[], { axis }) {
      const lower = onFloats(Math.ceil(parts.length / 3), (_, xs) => ops.concat(g, xs, axis));
      return lower(g, [...parts, scale, zero], {});
    },
  }),
  QGemm: operator({
    inputs: 6,
    attributes: { alpha: 1, transA: 0, transB: 0 },
    weights: {
      inputs: [3, 5],
      prepare: (g, [, , , b, , zero], { transB }) => [
        ops.asFloat(g, centred(g, b, zero, { axis: transB ? 0 : 1 })),
      ],
    },
    lower(g, [a, aScale, aZero, , bScale, , bias, scale, zero], { alpha, transA, transB }) {
      const left = ops.asFloat(g, centred(g, a, aZero));
      const sums = ops.matMul(g, left, g.weights()[0], transA !== 0, transB !== 0);
      const factor = g.multiply(g.multiply(aScale, alpha), bScale);
      const y = g.multiply(bias ? g.float(Fn.add, sums, bias) : sums, factor);
      return scale ? quantize(g, y, [scale, zero], a.type) : y;
    },
  }),
};
