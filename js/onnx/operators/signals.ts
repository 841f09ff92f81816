// Fourier transforms and their windows. A complex tensor has a last axis of two.
import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { dtypeOf } from '../types.js';
import { alongLast, countAlong, sliceAxis } from './layout.js';
import { elementType, type Operators, operator, typed } from './operator.js';

/** The real and the imaginary part. A last axis of one means that there is only the first. */
function partsOf(g: Lowering, x: Operand): Operand[] {
  const [real, imaginary = ops.fill(g, real.shape, 'float32', 0), extra] = ops.unstack(g, x, -1);
  ops.check(extra === undefined, () => `the last axis of [${x.shape}] must have length 1 or 2`);
  return [real, imaginary];
}

/** Cuts an axis to a length, or pads it with zeros. */
function resized(g: Lowering, x: Operand, axis: number, length: number): Operand {
  const cut = sliceAxis(g, x, axis, 0, Math.min(length, x.shape[axis]));
  return ops.pad(
    g,
    cut,
    cut.shape.map((have, at) => [0, at === axis ? length - have : 0]),
  );
}

function transform(
  g: Lowering,
  [real, imaginary]: Operand[],
  axis: number,
  isInverse: boolean,
): Operand[] {
  return alongLast(g, ops.joinComplex(g, real, imaginary), axis, (rows) => {
    const spectrum = ops.fft(g, rows, isInverse);
    return [ops.Part.real, ops.Part.imaginary].map((part) => ops.complexPart(g, spectrum, part));
  });
}

const oneSide = (g: Lowering, x: Operand, axis: number) =>
  sliceAxis(g, x, axis, 0, (x.shape[axis] >> 1) + 1);

function dft(
  g: Lowering,
  x: Operand,
  count: Operand | undefined,
  along: number,
  inverse: number,
  onesided: number,
) {
  const axis = ops.axisIndex(along, x.shape.length);
  ops.check(axis < x.shape.length - 1, () => 'the last axis cannot be transformed');
  if (inverse && onesided) {
    // The missing half of the spectrum mirrors the given one, and the signal is real.
    const length = g.number(count, 2 * (x.shape[axis] - 1));
    const sources = g.integers(g.table(length, (place) => Math.min(place, length - place)));
    const [real, imaginary] = partsOf(g, ops.take(g, x, sources, axis));
    const isMirrored = g.less(length >> 1, countAlong(g, length, axis, real.shape.length));
    const conjugate = g.where(isMirrored, g.float(Fn.negate, imaginary), imaginary);
    return ops.stack(g, transform(g, [real, conjugate], axis, true).slice(0, 1), -1);
  }
  const parts = partsOf(g, resized(g, x, axis, g.number(count, x.shape[axis])));
  const spectrum = ops.stack(g, transform(g, parts, axis, inverse !== 0), -1);
  return onesided ? oneSide(g, spectrum, axis) : spectrum;
}

/**
 * The first and the middle bin of a real signal are real, so rounding alone would decide whether their
 * phase is π or -π. PyTorch gives π, but the atan2 that it exports does so only above the real axis.
 */
function withUpperPhase(g: Lowering, spectra: Operand, length: number): Operand {
  const bins = spectra.shape[2];
  const isLifted = g.table(2 * bins, (at) =>
    Number(at === 1 || (at === length + 1 && length % 2 === 0)),
  );
  return g.where(g.upload(isLifted, [bins, 2], 'bool'), 2 ** -100, spectra);
}

/** A sum of cosines with these factors. */
const cosineWindow = (...factors: number[]) =>
  operator({
    attributes: { output_datatype: elementType, periodic: 1 },
    settings: [0],
    lower(g, [size], { output_datatype = 'float32', periodic }) {
      const length = g.number(size);
      const step = (2 * Math.PI) / (periodic ? length : length - 1);
      const terms = factors.map((factor, order) =>
        g.multiply(g.float(Fn.cos, ops.sequence(g, length, 'float32', 0, order * step)), factor),
      );
      return typed(
        ops.cast(
          g,
          terms.reduce((a, b) => g.add(a, b)),
          dtypeOf(output_datatype),
        ),
        output_datatype,
      );
    },
  });

export const signalOperators: Operators = {
  DFT: operator({
    attributes: { axis: 1, inverse: 0, onesided: 0 },
    settings: [1],
    lower: (g, [x, length], { axis, inverse, onesided }) =>
      dft(g, x, length, axis, inverse, onesided),
  }),
  'DFT@20': operator({
    attributes: { inverse: 0, onesided: 0 },
    settings: [1, 2],
    lower: (g, [x, length, axis], { inverse, onesided }) =>
      dft(g, x, length, g.number(axis, -2), inverse, onesided),
  }),
  STFT: operator({
    inputs: 2,
    attributes: { onesided: 1 },
    settings: [1, 3],
    lower(g, [signal, hop, window, size], { onesided }) {
      const x = signal.shape.length === 2 ? ops.reshaped(signal, [...signal.shape, 1]) : signal;
      const [step, length] = [g.number(hop), g.number(size, window?.shape[0] ?? x.shape[1])];
      const count = Math.floor((x.shape[1] - length) / step) + 1;
      ops.check(
        step > 0 && count > 0,
        () => `no frame of ${length} fits a signal of [${signal.shape}]`,
      );
      const places = g.add(
        g.multiply(countAlong(g, count, 0, 2), step),
        countAlong(g, length, 1, 2),
      );
      const frames = ops.take(g, x, places, 1);
      const weighted = window ? g.multiply(frames, ops.reshaped(window, [length, 1])) : frames;
      const spectra = dft(g, weighted, undefined, 2, 0, onesided);
      return x.shape[2] === 1 ? withUpperPhase(g, spectra, length) : spectra;
    },
  }),
  HannWindow: cosineWindow(0.5, -0.5),
  HammingWindow: cosineWindow(25 / 46, -21 / 46),
  BlackmanWindow: cosineWindow(0.42, -0.5, 0.08),
};
