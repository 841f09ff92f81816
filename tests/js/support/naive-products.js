// Convolution and matrix products as float64 loops over plain `{ shape, values }` data.
import { sizeOf } from './random.js';

/** Calls `visit` with every position in a shape, in row-major order. */
function forEachPosition(shape, visit) {
  const position = shape.map(() => 0);
  for (let index = 0; index < sizeOf(shape); index++) {
    visit(position, index);
    for (let axis = shape.length - 1; axis >= 0 && ++position[axis] === shape[axis]; axis--) {
      position[axis] = 0;
    }
  }
}

const zeros = (shape) => ({ shape, dtype: 'float32', values: Array(sizeOf(shape)).fill(0) });

/** Reads `operand` as if it were broadcast to the shape that `position` is in. */
function broadcastIndex(shape, position) {
  const skipped = position.length - shape.length;
  return shape.reduce((index, size, axis) => index * size + (position[skipped + axis] % size), 0);
}

export function combine(x, operand, operation) {
  const values = [];
  forEachPosition(x.shape, (position, index) => {
    values.push(
      operation(x.values[index], operand.values[broadcastIndex(operand.shape, position)]),
    );
  });
  return { ...x, values };
}

export function permute(x, order) {
  const shape = order.map((axis) => x.shape[axis]);
  const values = [];
  forEachPosition(shape, (position) => {
    const source = x.shape.map((_, axis) => position[order.indexOf(axis)]);
    values.push(x.values[broadcastIndex(x.shape, source)]);
  });
  return { ...x, shape, values };
}

/** TensorFlow's output length and leading padding for one spatial axis. */
function slide(length, size, axis, { strides, dilations, pad, dimRoundingMode }) {
  const stride = strides[axis];
  const span = (size - 1) * (dilations?.[axis] ?? 1) + 1;
  if (pad === 'same') {
    const out = Math.ceil(length / stride);
    return { out, before: Math.max(0, (out - 1) * stride + span - length) >> 1 };
  }
  const amount = pad === 'valid' ? 0 : pad;
  const [before, after] = Array.isArray(pad) ? pad[axis + 1] : [amount, amount];
  const steps = (length + before + after - span) / stride;
  return { out: Math[dimRoundingMode ?? 'floor'](steps) + 1, before };
}

/** The output's shape, and a walk over every product of a channels-last convolution. */
export function convolution(xShape, filterShape, attrs) {
  const taps = filterShape.slice(0, -2);
  const [inputs, perInput] = filterShape.slice(-2);
  const outputs = attrs.depthwise ? inputs * perInput : perInput;
  const axes = taps.map((size, axis) => slide(xShape[axis + 1], size, axis, attrs));
  const shape = [xShape[0], ...axes.map(({ out }) => out), outputs];
  const forEachProduct = (visit) =>
    forEachPosition(shape.slice(0, -1), ([image, ...at], pixel) =>
      forEachPosition(taps, (offsets, tap) => {
        let source = image;
        for (const [axis, { before }] of axes.entries()) {
          const reach = offsets[axis] * (attrs.dilations?.[axis] ?? 1);
          const place = at[axis] * attrs.strides[axis] - before + reach;
          if (place < 0 || place >= xShape[axis + 1]) return;
          source = source * xShape[axis + 1] + place;
        }
        for (let input = 0; input < inputs; input++) {
          const first = pixel * outputs + (attrs.depthwise ? input * perInput : 0);
          for (let i = 0; i < perInput; i++) {
            visit(source * inputs + input, (tap * inputs + input) * perInput + i, first + i);
          }
        }
      }),
    );
  return { shape, forEachProduct };
}

export function conv(x, filter, attrs) {
  const { shape, forEachProduct } = convolution(x.shape, filter.shape, attrs);
  const y = zeros(shape);
  forEachProduct((i, w, o) => {
    y.values[o] += x.values[i] * filter.values[w];
  });
  return y;
}

export function convGradients(x, filter, dy, attrs) {
  const [dx, dFilter] = [zeros(x.shape), zeros(filter.shape)];
  convolution(x.shape, filter.shape, attrs).forEachProduct((i, w, o) => {
    dx.values[i] += dy.values[o] * filter.values[w];
    dFilter.values[w] += dy.values[o] * x.values[i];
  });
  return [dx, dFilter];
}

export function matMul(a, b, shape, transposeA, transposeB) {
  const depth = a.shape.at(transposeA ? -2 : -1);
  const at = (x, batch, pair, transposed) =>
    x.values[broadcastIndex(x.shape, [...batch, ...(transposed ? pair.reverse() : pair)])];
  const y = { ...zeros(shape), dtype: a.dtype };
  forEachPosition(shape, (position, index) => {
    const batch = position.slice(0, -2);
    const [row, column] = position.slice(-2);
    for (let k = 0; k < depth; k++) {
      y.values[index] += at(a, batch, [row, k], transposeA) * at(b, batch, [k, column], transposeB);
    }
  });
  return y;
}

export function einsum(terms, output, sizes, tensors) {
  const labels = Object.keys(sizes);
  const y = zeros([...output].map((label) => sizes[label]));
  forEachPosition(Object.values(sizes), (position) => {
    const indexIn = ({ shape }, term) =>
      broadcastIndex(
        shape,
        [...term].map((label) => position[labels.indexOf(label)]),
      );
    const factors = tensors.map((tensor, i) => tensor.values[indexIn(tensor, terms[i])]);
    y.values[indexIn(y, output)] += factors.reduce((product, factor) => product * factor);
  });
  return y;
}

const activations = {
  linear: (x) => x,
  relu: (x) => Math.max(x, 0),
  relu6: (x) => Math.min(Math.max(x, 0), 6),
  elu: (x) => (x > 0 ? x : Math.expm1(x)),
  sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  leakyrelu: (x) => (x < 0 ? x * 0.25 : x),
  prelu: (x, slope) => (x < 0 ? x * slope : x),
};

export const activationNames = Object.keys(activations);

/** leakyrelu has a slope of 0.25. */
export function biasAndActivate(y, bias, activation, slopes) {
  const biased = bias ? combine(y, bias, (a, b) => a + b) : y;
  return combine(biased, slopes ?? biased, activations[activation]);
}
