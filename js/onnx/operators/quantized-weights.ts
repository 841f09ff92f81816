// The ops whose weights stay in 8 or 4 bits, and those that graph/quantized-groups.ts makes.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import type { Value } from '../run/values.js';
import { conv, convRow, layOutFilter } from './convolutions.js';
import { gather, inRange } from './indexing.js';
import { bitwiseAnd } from './integers.js';
import { sliceAxis } from './layout.js';
import {
  type Inputs,
  ignored,
  number,
  type Operators,
  oneOf,
  operator,
  required,
  typed,
} from './operator.js';
import { matMul } from './products.js';
import { dequantize, matMulInteger, quantizeDynamically } from './quantization.js';

/** `g.isConstant` alone would bring a stored tensor into the heap, at four bytes a value. */
const areConstant = (g: Lowering, values: Inputs) =>
  values.every((x) => x === undefined || x.stored !== undefined || g.isConstant(x));

const isBytes = ({ type }: Value) => type === 'uint8' || type === 'int8';

/** A constant's bytes as `rows` rows of int32 words. */
function wordsOf(g: Lowering, x: Value, rows = 1): Operand {
  return g.uploadWords(x.stored?.bytes ?? new Uint8Array(g.read(x)), rows);
}

/** Splits each value of the last axis, which has `width` bits, into fields, and keeps `count` of them. */
function fieldsOf(g: Lowering, x: Operand, width: number, bits: number, count: number) {
  const divisors = g.integers(g.table(width / bits, (at) => 2 ** (at * bits)));
  const shifted = ops.apply(
    g,
    Fn.floorDivideInt,
    [ops.reshaped(x, [...x.shape, 1]), divisors],
    'int32',
  );
  const last = x.shape.length - 1;
  const shape = [...x.shape.slice(0, last), (x.shape[last] * width) / bits];
  return sliceAxis(g, ops.reshaped(bitwiseAnd(g, shifted, 2 ** bits - 1), shape), last, 0, count);
}

/** Looks up rows of what `wordsOf` made of a table of this shape. */
function rowsAt(
  g: Lowering,
  words: Operand,
  indices: Operand,
  shape: number[],
  bits: number,
  isSigned: boolean,
) {
  const rows = ops.take(g, words, inRange(g, indices, shape[0]));
  const fields = fieldsOf(g, rows, 32, bits, ops.sizeOf(shape.slice(1)));
  const half = 2 ** (bits - 1);
  const values = isSigned ? g.subtract(fields, g.multiply(bitwiseAnd(g, fields, half), 2)) : fields;
  return ops.reshaped(values, [...indices.shape, ...shape.slice(1)]);
}

/** A Gather along the first axis of a stored table of bytes. */
export const gatherBytes = operator({
  weights: { inputs: [0], prepare: (g, [table]) => [wordsOf(g, table, table.shape[0])] },
  lower: (g, [{ shape, type }, indices]) =>
    typed(rowsAt(g, g.weights()[0], indices, shape, 8, type === 'int8'), type),
});

const swapped = (shape: number[], isSwapped: number) => (isSwapped ? [...shape].reverse() : shape);

/** Gives the packed weights, or else the inputs as they are. */
function prepareBytes(g: Lowering, [b, scale, zero]: Inputs, transB: number): Operand[] {
  const [depth, columns] = swapped(b.shape, transB);
  const isByColumn = (part?: Value) =>
    !part || (part.shape.length <= 1 && [1, columns].includes(ops.sizeOf(part.shape)));
  const suits = b.shape.length === 2 && isBytes(b) && ops.suitsQuantizedMatMul(depth, columns);
  if (!suits || !isByColumn(scale) || !isByColumn(zero) || !areConstant(g, [b, scale, zero])) {
    return [transB ? ops.transpose(g, b, [1, 0]) : b, scale, zero ?? g.operand(0, 'int32')];
  }
  const isSigned = b.type === 'int8';
  const forEachColumn = (part: Operand) => ops.broadcastTo(g, ops.asFloat(g, part), [columns]);
  const isSymmetric = (g.list(zero) ?? [0]).every((value) => value === (isSigned ? 0 : 128));
  return [
    ops.packQuantized(g, {
      bits: 8,
      depth,
      columns,
      isSigned,
      isByColumn: transB !== 0,
      blockSize: depth,
      words: wordsOf(g, b),
      scales: forEachColumn(scale),
      zeros: isSymmetric ? undefined : forEachColumn(zero ?? g.operand(0)),
    }),
  ];
}

/** DynamicQuantizeLinear, MatMulInteger and the scaling of its sums. Only a group sets `transB`. */
export const dynamicMatMul = operator({
  inputs: 3,
  attributes: { transB: oneOf(0) },
  weights: {
    inputs: [1, 2, 3],
    prepare: (g, inputs, { transB }) => prepareBytes(g, inputs.slice(1), transB),
  },
  lower(g, [x, { shape }, , , bias], { transB }) {
    const [b, scale, zero] = g.weights();
    const [depth, columns] = swapped(shape, transB);
    const inSteps = () => {
      const [a, aScale, aZero] = quantizeDynamically(g, x);
      return g.float(Fn.multiply, matMulInteger(g, [a, b, aZero, zero]), g.multiply(aScale, scale));
    };
    const y = scale ? inSteps() : ops.quantizedMatMul(g, x, b, { bits: 8, depth, columns });
    return g.add(y, bias);
  },
});

/** The same group around a ConvInteger, in float32, which leaves the input unrounded. */
export const dynamicConv = operator({
  attributes: convRow.attributes,
  weights: {
    inputs: [1, 2, 3],
    prepare: (g, inputs, { group }) => layOutFilter(g, dequantize(g, inputs.slice(1)), group),
  },
  lower: (g, [x, filter], attributes) => conv(g, [x, filter], attributes),
});

function reshapedTo(name: string, x: Operand, shape: number[]): Operand {
  const fits = ops.sizeOf(x.shape) === ops.sizeOf(shape);
  ops.check(fits, () => `${name} must hold the values of [${shape}], but is [${x.shape}]`);
  return ops.reshaped(x, shape);
}

/** Zero points that are packed into bytes like their values, each row by itself. */
function packedZeros(g: Lowering, zero: Operand, shape: number[], bits: number): Operand {
  const count = shape[shape.length - 1];
  const bytes = [...shape.slice(0, -1), Math.ceil((count * bits) / 8)];
  return fieldsOf(g, reshapedTo('zero_points', zero, bytes), 8, bits, count);
}

const matMulNBits = operator({
  inputs: 3,
  lacks: { inputs: [4] },
  attributes: {
    K: required(number),
    N: required(number),
    block_size: required(number),
    bits: oneOf(4, 2, 8),
    accuracy_level: ignored,
  },
  weights: {
    inputs: [1, 2, 3],
    prepare(g, [, b, scale, zero], { K: depth, N: columns, block_size: blockSize, bits }) {
      ops.checkCounts('K, N and block_size', [depth, columns, blockSize], 3, 1);
      const shape = [columns, Math.ceil(depth / blockSize)];
      const bytes = [columns, (shape[1] * blockSize * bits) / 8];
      const fits = b.type === 'uint8' && ops.sizeOf(b.shape) === ops.sizeOf(bytes);
      ops.check(fits, () => `B must hold [${bytes}] of uint8, but is [${b.shape}] of ${b.type}`);
      const scales = reshapedTo('scales', scale, shape);
      const zeros =
        zero?.dtype === 'int32'
          ? ops.asFloat(g, packedZeros(g, zero, shape, bits))
          : zero && reshapedTo('zero_points', zero, shape);
      const suits = bits === 4 && blockSize % ops.int4BlockSize === 0;
      if (suits && ops.suitsQuantizedMatMul(depth, columns) && areConstant(g, [b])) {
        const matrix = { bits, depth, columns, blockSize, scales, zeros, isByColumn: true };
        return [ops.packQuantized(g, { ...matrix, words: wordsOf(g, b) })];
      }
      const values = ops.asFloat(g, fieldsOf(g, ops.reshaped(b, bytes), 8, bits, depth));
      const parts = [values, scales, zeros ?? g.operand(2 ** (bits - 1))];
      return [ops.transpose(g, dequantize(g, parts, { axis: 1, block_size: blockSize }), [1, 0])];
    },
  },
  lower(g, [x, , , , , bias], { K: depth, N: columns }) {
    const [b] = g.weights();
    const y =
      b.dtype === 'float32'
        ? matMul(g, x, b)
        : ops.quantizedMatMul(g, x, b, { bits: 4, depth, columns });
    return g.add(y, bias);
  },
});

/** A uint8 table packs its values along its last axis. Any other has 4-bit elements. */
function unpackedShape({ shape, type }: Value, bits: number, isPacked: boolean): number[] {
  ops.check(
    isBytes({ type } as Value) && shape.length > 1,
    () => `it cannot take [${shape}] of ${type}`,
  );
  return isPacked ? [...shape.slice(0, -1), (shape[shape.length - 1] * 8) / bits] : shape;
}

const gatherBlockQuantized = operator({
  inputs: 3,
  takesFourBits: true,
  attributes: { gather_axis: 0, quantize_axis: 1, block_size: 128, bits: oneOf(4, 2, 8) },
  weights: {
    inputs: [0, 2, 3],
    // Gives the table, as words if rows are looked up, then its scales, its zeros and its shape.
    prepare(g, [table, , scales, zero], { gather_axis, quantize_axis, block_size, bits }) {
      const isPacked = !table.hasFourBits;
      ops.check(
        !isPacked || table.type === 'uint8',
        () => 'a table of int4 must be an initializer',
      );
      const shape = unpackedShape(table, bits, isPacked);
      const [gathered, axis] = [gather_axis, quantize_axis].map((at) =>
        ops.axisIndex(at, shape.length),
      );
      const unpacked = zero && (isPacked ? packedZeros(g, zero, scales.shape, bits) : zero);
      const zeros = unpacked ?? g.operand(isPacked ? 2 ** (bits - 1) : 0, 'int32');
      const rowBits = ops.sizeOf(shape.slice(1)) * bits;
      if (
        gathered === 0 &&
        axis !== 0 &&
        rowBits % 8 === 0 &&
        table.stored &&
        (isPacked || bits === 4)
      ) {
        return [wordsOf(g, table, shape[0]), scales, zeros, g.integers(shape)];
      }
      const values = isPacked ? fieldsOf(g, table, 8, bits, shape[shape.length - 1]) : table;
      return [dequantize(g, [values, scales, zeros], { axis, block_size })];
    },
  },
  lower(g, [{ type }, indices], { gather_axis, quantize_axis, block_size, bits }) {
    const [table, scales, zeros, lengths] = g.weights();
    if (scales === undefined) return gather(g, table, indices, gather_axis);
    const shape = g.list(lengths);
    const values = rowsAt(g, table, indices, shape, bits, type === 'int8');
    const parts = [scales, zeros].map((part) =>
      part.shape.length ? gather(g, part, indices, 0) : part,
    );
    const axis = ops.axisIndex(quantize_axis, shape.length) - shape.length;
    return dequantize(g, [values, ...parts], { axis, block_size });
  },
});

export const quantizedWeightOperators: Operators = {
  DynamicQuantizeMatMul: dynamicMatMul,
  GatherBlockQuantized: gatherBlockQuantized,
  MatMulNBits: matMulNBits,
};
