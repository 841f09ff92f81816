// Each differentiable op, as a function that draws a case: `{ inputs, run }` and its attributes.
import { tf } from '../support/backend.js';
import { sizeOf } from '../support/random.js';

const within = (random, shape, low, high) => random.tensor(shape, 'float32', { low, high });
const ints = (random, shape, low, high) => random.tensor(shape, 'int32', { low, high });
const constant = ({ values, shape, dtype }) => tf.tensor(values, shape, dtype);
const anyShape = (random, fewest = 0, most = 5) => random.shape(random.int(fewest, most), 1, 3);
const anyAxis = (random, shape) => random.int(-shape.length, shape.length - 1);

function shuffled(random, list) {
  const keys = new Map(list.map((item) => [item, random.next()]));
  return list.toSorted((a, b) => keys.get(a) - keys.get(b));
}

/** Tensors whose values lie well apart from each other and from every multiple of an eighth. */
function apart(random, ...shapes) {
  const count = Math.max(
    128,
    shapes.reduce((sum, shape) => sum + sizeOf(shape), 0),
  );
  const pool = random.list(count, (index) => (index - (count >> 1) + 0.5) / 8);
  const values = shuffled(random, pool);
  return shapes.map((shape) => ({ shape, values: values.splice(0, sizeOf(shape)) }));
}

const each = (names, draw) =>
  Object.fromEntries(names.split(' ').map((name) => [name, (random) => draw(random, name)]));

/** A case of the op `name` with these inputs, and then these attributes. */
const call = (name, inputs, ...args) => ({
  inputs,
  args,
  run: (...tensors) => (tf[name] ?? tf.image[name])(...tensors, ...args),
});

const unary = (names, low, high) =>
  each(names, (random, name) => call(name, [within(random, anyShape(random), low, high)]));

function broadcastShapes(random, count = 2) {
  const shape = anyShape(random, 0, 4);
  return random.list(count, () => random.broadcastable(shape));
}

const binary = (names, low, high) =>
  each(names, (random, name) =>
    call(
      name,
      broadcastShapes(random).map((shape) => within(random, shape, low, high)),
    ),
  );

/** Keeps a path to the result through an op whose own result is no float. */
const timesInput =
  (name) =>
  (x, ...others) =>
    tf.mul(tf.cast(tf[name](x, ...others), 'float32'), x);

const elementwise = {
  ...unary('neg square exp expm1 sin cos sinh cosh tanh atan asinh erf sigmoid softplus', -2, 2),
  ...unary('clone onesLike zerosLike logSigmoid', -2, 2),
  ...unary('asin acos atanh tan', -0.8, 0.8),
  ...unary('log log1p sqrt rsqrt reciprocal', 0.5, 3),
  ...unary('acosh', 1.5, 3),
  ...each('abs relu relu6 elu selu leakyRelu floor ceil round sign step', (random, name) =>
    call(name, apart(random, anyShape(random))),
  ),
  ...each('isNaN isInf isFinite', (random, name) => ({
    inputs: apart(random, anyShape(random)),
    run: timesInput(name),
  })),
  clipByValue: (random) => call('clipByValue', apart(random, anyShape(random)), -2, 3),
  cast(random) {
    const dtype = random.pick(['float32', 'int32', 'bool']);
    const run = (x) => tf.cast(tf.cast(x, dtype), 'float32');
    return { dtype, inputs: apart(random, anyShape(random)), run };
  },
  ...binary('add sub mul squaredDifference', -2, 2),
  ...binary('div divNoNan pow atan2', 0.5, 2),
  ...each('maximum minimum prelu', (random, name) =>
    call(name, apart(random, ...broadcastShapes(random))),
  ),
  ...each('equal notEqual less lessEqual greater greaterEqual', (random, name) => ({
    inputs: apart(random, ...broadcastShapes(random)),
    run: timesInput(name),
  })),
  // The quotients stay between 2 and 3.
  ...each('mod floorDiv', (random, name) => {
    const [a, b] = broadcastShapes(random);
    return call(name, [within(random, a, 4.6, 5.4), within(random, b, 1.9, 2.1)]);
  }),
  addN(random) {
    const shape = anyShape(random);
    const inputs = random.list(random.int(1, 3), () => random.tensor(shape));
    return { inputs, run: (...terms) => tf.addN(terms) };
  },
  where(random) {
    const run = (a, b, c) => {
      return tf.where(tf.greater(a, b), a, tf.add(b, c));
    };
    return { inputs: apart(random, ...broadcastShapes(random, 3)), run };
  },
  batchNorm(random) {
    const shape = anyShape(random, 1, 4);
    const rank = random.pick([1, shape.length]);
    const parameter = () => shape.slice(-rank).map((size) => (random.chance(0.3) ? 1 : size));
    const given = ['offset', 'scale'].filter(() => random.chance(0.7));
    const inputs = [shape, ...random.list(2 + given.length, parameter)].map((dims) =>
      within(random, dims, 0.5, 2),
    );
    const run = (x, mean, variance, ...rest) => {
      const [offset, scale] = ['offset', 'scale'].map((name) => rest[given.indexOf(name)]);
      return tf.batchNorm(x, mean, variance, offset, scale, 0.1);
    };
    return { given, inputs, run };
  },
};

function someAxes(random, shape) {
  const chosen = shuffled(random, [...shape.keys()]).slice(random.int(0, shape.length));
  const axes = chosen.map((axis) => (random.chance() ? axis : axis - shape.length));
  return random.pick([null, axes, axes, axes[0]]);
}

const reduction = (names, values) =>
  each(names, (random, name) => {
    const shape = anyShape(random);
    return call(name, values(random, shape), someAxes(random, shape), random.chance());
  });

const reductions = {
  ...reduction('sum mean logSumExp', (random, shape) => [random.tensor(shape)]),
  ...reduction('max min', apart),
  ...reduction('prod', (random, shape) => {
    const x = within(random, shape, 0.8, 1.2);
    return [random.chance(0.3) ? { shape, values: x.values.with(0, 0) } : x];
  }),
  ...each('argMax argMin', (random, name) => ({
    inputs: apart(random, anyShape(random, 1)),
    run: (x) => tf.gather(x, tf[name](x)),
  })),
  moments(random) {
    const shape = anyShape(random, 1);
    const args = [someAxes(random, shape), random.chance()];
    const run = (x) => tf.add(...Object.values(tf.moments(x, ...args)));
    return { args, inputs: [random.tensor(shape)], run };
  },
  norm(random) {
    const shape = anyShape(random, 1);
    const order = random.pick([1, 2, Infinity, -Infinity]);
    const values = shuffled(random, [...Array(sizeOf(shape)).keys()]).map((k) => 1 + k / 8);
    return call('norm', [{ shape, values }], order, anyAxis(random, shape), random.chance());
  },
  cumsum(random) {
    const shape = anyShape(random, 1);
    const args = [random.int(0, shape.length - 1), random.chance(), random.chance()];
    return call('cumsum', [random.tensor(shape)], ...args);
  },
  ...each('softmax logSoftmax', (random, name) => call(name, [random.tensor(anyShape(random, 1))])),
  localResponseNormalization(random) {
    const args = [
      random.int(0, 3),
      random.float(1, 2),
      random.float(0, 1),
      random.pick([0.5, 0.75, 1]),
    ];
    const x = random.tensor(random.shape(random.int(3, 4), 1, 5));
    return call('localResponseNormalization', [x], ...args);
  },
  ...each('softmaxCrossEntropy sigmoidCrossEntropy meanSquaredError logLoss', (random, name) => {
    const shape = random.shape(2, 1, 4);
    const args = [undefined, ...(name.endsWith('Entropy') ? [random.pick([0, 0.2])] : [])];
    const inputs = random.list(2, () => within(random, shape, 0.2, 0.8));
    return { args, inputs, run: (...tensors) => tf.losses[name](...tensors, ...args) };
  }),
};

/** Joins the parts with a weight for each, and now and then leaves the first out. */
const joined = (parts, skipsFirst) =>
  tf.concat(
    parts
      .slice(Number(skipsFirst && parts.length > 1))
      .map((part, index) => tf.mul(tf.reshape(part, [-1]), index + 1)),
  );

const layout = {
  reshape: (random) => call('reshape', [random.tensor(anyShape(random))], [-1, 1]),
  expandDims(random) {
    const shape = anyShape(random);
    return call('expandDims', [random.tensor(shape)], random.int(-shape.length - 1, shape.length));
  },
  transpose(random) {
    const shape = anyShape(random, 2);
    return call('transpose', [random.tensor(shape)], shuffled(random, [...shape.keys()]));
  },
  reverse(random) {
    const shape = anyShape(random, 1);
    return call('reverse', [random.tensor(shape)], someAxes(random, shape));
  },
  slice(random) {
    const shape = anyShape(random, 1);
    const begin = shape.map((size) => random.int(0, size - 1));
    const size = shape.map((length, axis) =>
      random.pick([-1, random.int(1, length - begin[axis])]),
    );
    return call('slice', [random.tensor(shape)], begin, size.slice(0, random.int(1, size.length)));
  },
  tile(random) {
    const shape = random.shape(random.int(1, 6), 1, 2);
    const reps = shape.map(() => random.pick([1, 1, 2, 3]));
    return call('tile', [random.tensor(shape)], reps);
  },
  broadcastTo(random) {
    const shape = anyShape(random, 0, 6);
    return call('broadcastTo', [random.tensor(random.broadcastable(shape))], shape);
  },
  pad(random) {
    const shape = anyShape(random, 1, 4);
    const paddings = shape.map((size) => {
      const before = random.int(-size, 2);
      return [before, random.int(Math.max(-size, 1 - size - before), 2)];
    });
    return call('pad', [random.tensor(shape)], paddings, random.float());
  },
  mirrorPad(random) {
    const [shape, mode] = [anyShape(random, 1, 4), random.pick(['reflect', 'symmetric'])];
    const paddings = shape.map((size) => random.shape(2, 0, size - Number(mode === 'reflect')));
    return call('mirrorPad', [random.tensor(shape)], paddings, mode);
  },
  concat(random) {
    const shape = anyShape(random, 1);
    const axis = anyAxis(random, shape);
    const part = (index) => random.tensor(shape.with(axis, random.int(index === 0 ? 1 : 0, 3)));
    const inputs = random.list(random.int(1, 3), part);
    return { axis, inputs, run: (...parts) => tf.concat(parts, axis) };
  },
  stack(random) {
    const shape = anyShape(random, 0, 4);
    const axis = random.int(-shape.length - 1, shape.length);
    const inputs = random.list(random.int(1, 3), () => random.tensor(shape));
    return { axis, inputs, run: (...parts) => tf.stack(parts, axis) };
  },
  ...each('split unstack', (random, name) => {
    const shape = anyShape(random, 1);
    const [axis, skipsFirst] = [anyAxis(random, shape), random.chance()];
    const size = shape.at(axis);
    const args = name === 'split' ? [random.pick([1, size, [size], [1, -1]]), axis] : [axis];
    const run = (x) => joined(tf[name](x, ...args), skipsFirst);
    return { args, inputs: [random.tensor(shape)], run };
  }),
  ...each('spaceToBatchND batchToSpaceND', (random, name) => {
    const block = random.shape(random.int(1, 2), 1, 3);
    const margins = block.map(() => random.shape(2, 0, 1));
    const shape =
      name === 'spaceToBatchND'
        ? [2, ...block.map((size, axis) => 3 * size - margins[axis][0] - margins[axis][1]), 2]
        : [sizeOf(block), ...block.map(() => 3), 2];
    return call(name, [random.tensor(shape)], block, margins);
  }),
  gather(random) {
    const shape = anyShape(random, 1, 4);
    const axis = random.int(0, shape.length - 1);
    const batchDims = random.int(0, axis);
    const indexShape = [...shape.slice(0, batchDims), ...anyShape(random, 0, 2)];
    const indices = ints(random, indexShape, 0, shape[axis] - 1);
    const args = [random.chance() ? axis : axis - shape.length, batchDims];
    const run = (x) => tf.gather(x, constant(indices), ...args);
    return { args, indexShape, inputs: [random.tensor(shape)], run };
  },
  unsortedSegmentSum(random) {
    const [shape, count] = [anyShape(random, 1, 4), random.int(1, 3)];
    const ids = ints(random, [shape[0]], -1, count);
    const run = (x) => tf.unsortedSegmentSum(x, constant(ids), count);
    return { ids, count, inputs: [random.tensor(shape)], run };
  },
  oneHot: (random) => ({
    inputs: apart(random, [4]),
    run: (x) => tf.mul(x, tf.cast(tf.oneHot(tf.argMax(x), 4), 'float32')),
  }),
};

function drawProduct(random, batchRank) {
  const [rows, depth, columns] = random.shape(3, 1, 4);
  const batch = random.shape(random.int(0, batchRank), 1, 3);
  const [transposeA, transposeB] = [random.chance(), random.chance()];
  const operand = (matrix, transposed) =>
    random.tensor([...random.broadcastable(batch), ...(transposed ? matrix.reverse() : matrix)]);
  const inputs = [operand([rows, depth], transposeA), operand([depth, columns], transposeB)];
  return { inputs, columns, transposeA, transposeB };
}

/** A window over `spatial` axes, and an input that it fits. */
function drawWindow(random, spatial, { dilates = true, pads = ['number', 'pairs'] } = {}) {
  const kind = random.pick(['same', 'valid', ...pads]);
  const size = random.shape(spatial, 1, 3);
  const isDilated = dilates && random.chance();
  const strides = random.shape(spatial, 1, isDilated ? 1 : 3);
  const dilations = random.shape(spatial, 1, isDilated ? 3 : 1);
  const pairs = () => [[0, 0], ...size.map(() => random.shape(2, 0, 2)), [0, 0]];
  const pad = { number: random.int(0, 2), pairs: pairs() }[kind] ?? kind;
  const rounding = kind === pad ? undefined : random.pick([undefined, 'floor', 'round', 'ceil']);
  const lengths = size.map((taps, axis) => (taps - 1) * dilations[axis] + random.int(1, 4));
  return { size, strides, dilations, pad, rounding, lengths };
}

function drawConv(random, isDepthwise, formats = ['NHWC', 'NCHW']) {
  const { size, lengths, pad, rounding, strides, dilations } = drawWindow(random, 2);
  const [depth, last] = random.shape(2, 1, 3);
  const dataFormat = random.pick(formats);
  const isFirst = dataFormat === 'NCHW';
  const image = isFirst ? [depth, ...lengths] : [...lengths, depth];
  return {
    inputs: [
      [...random.pick([[], [1], [2]]), ...image],
      [...size, depth, last],
    ].map((shape) => random.tensor(shape)),
    channels: isDepthwise ? depth * last : last,
    attrs: {
      strides,
      pad: isFirst && Array.isArray(pad) ? [pad[0], pad[3], pad[1], pad[2]] : pad,
      dataFormat,
      dilations,
      dimRoundingMode: rounding,
    },
  };
}

function transposedConv(random, spatial) {
  const pads = spatial === 2 ? ['number', 'pairs'] : [];
  const window = drawWindow(random, spatial, { dilates: false, pads });
  const { size, lengths, strides, pad, rounding } = window;
  const [shape, filter] = [[2, ...lengths, 2], random.tensor([...size, 2, 3])];
  const small = tf.tidy(() => {
    const operands = [tf.zeros(shape), constant(filter), strides, pad];
    return (spatial === 2 ? tf.conv2d(...operands, 'NHWC', 1, rounding) : tf.conv3d(...operands))
      .shape;
  });
  // It may be given a row too many.
  const x = random.tensor(small.with(1, small[1] + random.int(0, 1)));
  return call(`conv${spatial}dTranspose`, [x, filter], shape, strides, pad, rounding);
}

const products = {
  matMul(random) {
    const { inputs, transposeA, transposeB } = drawProduct(random, 3);
    return call('matMul', inputs, transposeA, transposeB);
  },
  'fused.matMul'(random) {
    const { inputs, columns, ...attrs } = drawProduct(random, 1);
    if (random.chance()) inputs.push(random.tensor(random.pick([[], [columns], [1, columns]])));
    attrs.activation = random.pick(['linear', 'linear', 'sigmoid']);
    return { attrs, inputs, run: (a, b, bias) => tf.fused.matMul({ a, b, bias, ...attrs }) };
  },
  ...each('conv2d depthwiseConv2d', (random, name) => {
    const { inputs, attrs } = drawConv(random, name !== 'conv2d');
    return call(name, inputs, ...Object.values(attrs));
  }),
  ...each('fused.conv2d fused.depthwiseConv2d', (random, name) => {
    const isDepthwise = name !== 'fused.conv2d';
    const { inputs, attrs, channels } = drawConv(
      random,
      isDepthwise,
      isDepthwise ? ['NHWC'] : undefined,
    );
    if (random.chance()) inputs.push(random.tensor(random.pick([[], [channels]])));
    const run = (x, filter, bias) => tf.fused[name.slice(6)]({ x, filter, bias, ...attrs });
    return { attrs, inputs, run };
  }),
  conv1d(random) {
    const { size, lengths, strides, dilations, pad } = drawWindow(random, 1, { pads: [] });
    const inputs = [random.tensor([2, lengths[0], 2]), random.tensor([size[0], 2, 3])];
    return call('conv1d', inputs, strides[0], pad, 'NWC', dilations[0]);
  },
  conv3d(random) {
    const { size, lengths, strides, dilations, pad } = drawWindow(random, 3, { pads: [] });
    const inputs = [random.tensor([1, ...lengths, 2]), random.tensor([...size, 2, 2])];
    return call('conv3d', inputs, strides, pad, 'NDHWC', dilations);
  },
  separableConv2d(random) {
    const { size, lengths, strides, dilations, pad } = drawWindow(random, 2, { pads: [] });
    const shapes = [
      [2, ...lengths, 2],
      [...size, 2, 2],
      [1, 1, 4, 3],
    ];
    const inputs = shapes.map((shape) => random.tensor(shape));
    return call('separableConv2d', inputs, strides, pad, dilations);
  },
  conv2dTranspose: (random) => transposedConv(random, 2),
  conv3dTranspose: (random) => transposedConv(random, 3),
  // As a gradient penalty takes it.
  ...each('conv2d depthwiseConv2d'.replace(/\w+/g, '$&:twice'), (random, name) => {
    const { inputs, attrs } = drawConv(random, !name.startsWith('conv2d'));
    const conv = (x, filter) => tf[name.split(':')[0]](x, filter, ...Object.values(attrs));
    const gradients = tf.grads((x, filter) => tf.square(conv(x, filter)));
    return { attrs, inputs, run: (...tensors) => joined(gradients(tensors)) };
  }),
};

const windows = {
  ...each('avgPool maxPool avgPool3d maxPool3d', (random, name) => {
    const spatial = name.endsWith('3d') ? 3 : 2;
    const pads = spatial === 2 ? ['number', 'pairs'] : ['number'];
    const { size, lengths, strides, pad, rounding } = drawWindow(random, spatial, {
      dilates: false,
      pads,
    });
    const shape = [
      ...random.pick([[], [2]]),
      ...lengths,
      random.pick([1, 2, spatial === 2 ? 5 : 1]),
    ];
    const inputs = name.startsWith('max') ? apart(random, shape) : [random.tensor(shape)];
    return call(name, inputs, size, strides, pad, rounding);
  }),
  pool(random) {
    const { size, lengths, strides, dilations, pad } = drawWindow(random, 2, { pads: [] });
    const args = [size, random.pick(['avg', 'max']), pad, dilations, strides];
    return call('pool', apart(random, [1, ...lengths, 2]), ...args);
  },
  dilation2d(random) {
    const { size, lengths, strides, dilations, pad } = drawWindow(random, 2, { pads: [] });
    // The filter is too small to change which value wins.
    const inputs = [
      ...apart(random, [2, ...lengths, 2]),
      within(random, [...size, 2], -0.03, 0.03),
    ];
    return call('dilation2d', inputs, strides, pad, dilations);
  },
  ...each('resizeBilinear resizeNearestNeighbor', (random, name) => {
    const x = random.tensor([
      ...random.pick([[], [2]]),
      ...random.shape(2, 1, 7),
      random.pick([1, 5]),
    ]);
    const mode = random.pick([
      [false, false],
      [true, false],
      [false, true],
    ]);
    return call(name, [x], random.shape(2, 1, 11), ...mode);
  }),
};

export const cases = { ...elementwise, ...reductions, ...layout, ...products, ...windows };
