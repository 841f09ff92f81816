// The steps that a random graph is drawn from. Each adds nodes that read `x`, and returns a float32
// tensor's name. A step need not be valid for the shape: the oracle then refuses it, and it is dropped.
import { float } from '../../../common/onnx/graph.js';
import { sizeOf } from '../support/random.js';

const shuffled = (random, list) =>
  list
    .map((item) => [random.next(), item])
    .sort(([a], [b]) => a - b)
    .map(([, item]) => item);

const axesOf = (shape) => shape.map((_, axis) => axis);
const anyAxis = (random, shape) => random.int(-shape.length, shape.length - 1);
const divisorOf = (random, n) =>
  random.pick(random.list(n, (i) => i + 1).filter((d) => n % d === 0));

function window(random, shape, { dilates = true, isAutomatic = random.chance(0.25) } = {}) {
  const each = (draw) => random.list(shape.length - 2, draw);
  const kernel_shape = each((axis) => random.int(1, Math.min(3, shape[axis + 2])));
  const attributes = { kernel_shape, strides: each(() => random.pick([1, 1, 2, 3])) };
  // onnxruntime pads by a negative amount where a stride is longer than the window.
  if (isAutomatic && attributes.strides.every((stride, axis) => stride <= kernel_shape[axis])) {
    return { ...attributes, auto_pad: random.pick(['SAME_UPPER', 'SAME_LOWER', 'VALID']) };
  }
  const pads = [...kernel_shape, ...kernel_shape].map((size) => random.int(0, size - 1));
  const dilations = each((axis) => (dilates && shape[axis + 2] > 5 ? random.pick([1, 1, 2]) : 1));
  return { ...attributes, pads, dilations };
}

function conv({ graph, random, weights }, x, shape, isTransposed = random.chance(0.25)) {
  const channels = shape[1];
  const group = random.pick([1, 1, channels, divisorOf(random, channels)]);
  const each = group === 1 ? random.pick([1, 3, 8, 12]) : random.int(1, 2);
  const attributes = { ...window(random, shape), group };
  const filter = isTransposed ? [channels, each] : [group * each, channels / group];
  if (isTransposed && attributes.pads)
    attributes.output_padding = attributes.strides.map((n) => random.int(0, n - 1));
  const bias = random.chance() ? weights([group * each]) : undefined;
  return graph.op(
    isTransposed ? 'ConvTranspose' : 'Conv',
    [x, weights([...filter, ...attributes.kernel_shape]), bias],
    attributes,
  );
}

function resize({ graph, random }, x, shape) {
  const mode = random.pick(['nearest', 'linear', 'linear', 'cubic']);
  const transform = random.pick([
    'half_pixel',
    'asymmetric',
    'align_corners',
    'pytorch_half_pixel',
  ]);
  const attributes = { mode, coordinate_transformation_mode: transform };
  if (mode === 'nearest')
    attributes.nearest_mode = random.pick([
      'floor',
      'ceil',
      'round_prefer_floor',
      'round_prefer_ceil',
    ]);
  if (random.chance() || transform === 'align_corners') {
    const sizes = shape.map((length, axis) => (axis < 2 ? length : random.int(2, 2 * length)));
    return graph.op('Resize', [x, undefined, undefined, graph.integers(sizes)], attributes);
  }
  const scales = Float32Array.from(shape, (length, axis) =>
    axis < 2 ? 1 : random.pick([2, 3, 1.5, length > 3 ? 0.6 : 2]),
  );
  // onnxruntime returns its input whenever the shape stays, whatever the scales.
  if (shape.every((length, axis) => Math.floor(length * scales[axis]) === length)) return x;
  return graph.op('Resize', [x, undefined, graph.constant(scales)], attributes);
}

function recurrent({ graph, random, weights }, x, [steps, batch, width]) {
  const [op, gates] = random.pick([
    ['RNN', 1],
    ['GRU', 3],
    ['LSTM', 4],
  ]);
  const direction = random.pick(['forward', 'reverse', 'bidirectional']);
  const [directions, hidden_size] = [direction === 'bidirectional' ? 2 : 1, random.int(1, 6)];
  const perhaps = (shape) => (random.chance() ? weights(shape) : undefined);
  const lengths = random.chance()
    ? graph.constant(Int32Array.from({ length: batch }, () => random.int(1, steps)))
    : undefined;
  const state = [directions, batch, hidden_size];
  const inputs = [
    x,
    ...[width, hidden_size].map((size) => weights([directions, gates * hidden_size, size])),
  ];
  inputs.push(perhaps([directions, 2 * gates * hidden_size]), lengths, perhaps(state));
  if (op === 'LSTM') inputs.push(perhaps(state), perhaps([directions, 3 * hidden_size]));
  const attributes = {
    direction,
    hidden_size,
    ...(op === 'GRU' && { linear_before_reset: random.int(0, 1) }),
  };
  return random.pick(graph.opWithOutputs(op === 'LSTM' ? 3 : 2, op, inputs, attributes));
}

/** Splits an axis or merges two, with a shape that is computed as exporters compute it. */
function reshape({ graph, random }, x, shape) {
  const axis = random.int(0, shape.length - 1);
  const part = (from, to) =>
    graph.op('Slice', [graph.op('Shape', [x]), graph.integers([from]), graph.integers([to])]);
  const merges = random.chance() && axis < shape.length - 1;
  const middle = graph.integers(merges ? [-1] : [divisorOf(random, shape[axis]), -1]);
  const parts = [part(0, axis), middle, part(axis + (merges ? 2 : 1), 2n ** 63n - 1n)];
  return graph.op('Reshape', [x, graph.op('Concat', parts, { axis: 0 })]);
}

const isImage = ({ length }) => length >= 3 && length <= 5;
const always = () => true;

/** Each entry has its odds, the shapes that it suits, and the step. */
export const steps = [
  [8, isImage, conv],
  [2, (shape) => shape.length === 4 || shape.length === 3, resize],
  [1, (shape) => shape.length === 3, recurrent],
  [3, always, reshape],
  [
    3,
    isImage,
    ({ graph, random }, x, shape) => {
      const op = random.pick(['MaxPool', 'AveragePool']);
      const attributes = window(random, shape, { dilates: op === 'MaxPool' });
      if (attributes.pads) attributes.ceil_mode = random.int(0, 1);
      if (op === 'AveragePool' && !attributes.ceil_mode)
        attributes.count_include_pad = random.int(0, 1);
      return graph.op(op, [x], attributes);
    },
  ],
  [
    1,
    isImage,
    ({ graph, random }, x) =>
      graph.op('Mul', [x, graph.op(random.pick(['GlobalAveragePool', 'GlobalMaxPool']), [x])]),
  ],
  [
    2,
    isImage,
    ({ graph, random, weights }, x, [, channels]) => {
      const [gain, offset, mean] = random.list(3, () => weights([channels]));
      if (random.chance())
        return graph.op('InstanceNormalization', [x, gain, offset], { epsilon: float(0.1) });
      return graph.op('BatchNormalization', [x, gain, offset, mean, weights([channels], 0.5, 2)]);
    },
  ],
  [
    1,
    (shape) => shape.length === 4,
    ({ graph, random }, x, shape) =>
      shape[1] % 4 === 0
        ? graph.op('DepthToSpace', [x], { blocksize: 2, mode: random.pick(['DCR', 'CRD']) })
        : graph.op('SpaceToDepth', [x], { blocksize: 2 }),
  ],
  [
    4,
    always,
    ({ graph, random }, x) =>
      graph.op(
        random.pick([
          'Relu',
          'Sigmoid',
          'Tanh',
          'HardSwish',
          'HardSigmoid',
          'Gelu',
          'Elu',
          'LeakyRelu',
          'Softplus',
          'Abs',
          'Neg',
          'Erf',
          'Mish',
        ]),
        [x],
      ),
  ],
  [
    5,
    always,
    ({ graph, random, weights, alike }, x, shape) => {
      const other = random.chance() ? alike(shape) : weights(random.broadcastable(shape));
      return graph.op(
        random.pick(['Add', 'Add', 'Sub', 'Mul', 'Max', 'Min']),
        shuffled(random, [x, other]),
      );
    },
  ],
  [
    1,
    always,
    ({ graph, random, weights, alike }, x, shape) => {
      const condition = graph.op('Less', [weights(random.broadcastable(shape)), graph.scalar(0)]);
      return graph.op('Where', [condition, x, alike(shape)]);
    },
  ],
  [
    3,
    always,
    ({ graph, random }, x, shape) =>
      graph.op('Transpose', [x], { perm: shuffled(random, axesOf(shape)) }),
  ],
  [
    3,
    always,
    ({ graph, random, weights, alike }, x, shape) => {
      const axis = anyAxis(random, shape);
      const parts = [
        x,
        alike(shape),
        ...(random.chance(0.3) ? [weights(shape.with(axis, 1))] : []),
      ];
      return graph.op('Concat', shuffled(random, parts), { axis });
    },
  ],
  [
    2,
    always,
    ({ graph, random }, x, shape) => {
      const axis = anyAxis(random, shape);
      const [length, step] = [shape.at(axis), random.pick([1, 1, 2, -1, -2])];
      const [start, end] =
        step > 0
          ? [random.int(-length, length - 1), 2n ** 63n - 1n]
          : [random.int(-length, length + 1), -(2n ** 63n) + 1n];
      return graph.op('Slice', [
        x,
        ...[start, end, axis, step].map((value) => graph.integers([value])),
      ]);
    },
  ],
  [
    1,
    always,
    ({ graph, random }, x, shape) =>
      random.pick(
        graph.opWithOutputs(2, 'Split', [x], { axis: anyAxis(random, shape), num_outputs: 2 }),
      ),
  ],
  [
    2,
    always,
    ({ graph, random }, x, shape) => {
      const mode = random.pick(['constant', 'reflect', 'edge', 'wrap']);
      const pads = [...shape, ...shape].map((length) =>
        random.chance(0.3) ? random.int(0, Math.min(2, length - 1)) : 0,
      );
      return graph.op(
        'Pad',
        [x, graph.integers(pads), random.chance() ? graph.scalar(0.5) : undefined],
        { mode },
      );
    },
  ],
  [
    2,
    always,
    ({ graph, random }, x, shape) => {
      const axes = graph.integers(shuffled(random, axesOf(shape)).slice(0, random.int(1, 2)));
      const op = `Reduce${random.pick(['Sum', 'Mean', 'Max', 'Min', 'L1', 'L2', 'LogSumExp'])}`;
      return random.chance()
        ? graph.op('Sub', [x, graph.op(op, [x, axes])])
        : graph.op(op, [x, axes], { keepdims: random.int(0, 1) });
    },
  ],
  [
    1,
    always,
    ({ graph, random }, x, shape) =>
      graph.op(random.pick(['Softmax', 'LogSoftmax']), [x], { axis: anyAxis(random, shape) }),
  ],
  [
    1,
    always,
    ({ graph, random }, x, shape) =>
      graph.op('CumSum', [x, graph.integers([anyAxis(random, shape)], [])], {
        exclusive: random.int(0, 1),
        reverse: random.int(0, 1),
      }),
  ],
  [
    1,
    always,
    ({ graph, random }, x, shape) =>
      graph.opWithOutputs(2, 'TopK', [x, graph.integers([random.int(1, 3)])], {
        axis: anyAxis(random, shape),
        largest: random.int(0, 1),
      })[0],
  ],
  [
    1,
    always,
    ({ graph, random, weights }, x, shape) => {
      const axis = anyAxis(random, shape);
      const [gain, offset] = random.list(2, () => weights(shape.slice(axis)));
      return graph.op('LayerNormalization', [x, gain, offset], { axis, epsilon: float(0.1) });
    },
  ],
  [
    2,
    always,
    ({ graph, random, weights }, x, shape) =>
      graph.op('MatMul', [x, weights([shape.at(-1), random.int(1, 20)])]),
  ],
  [
    1,
    (shape) => shape.length >= 2,
    ({ graph, alike }, x, shape) => {
      const perm = axesOf(shape)
        .with(-1, shape.length - 2)
        .with(-2, shape.length - 1);
      const scores = graph.op('MatMul', [
        graph.op('Tanh', [x]),
        graph.op('Transpose', [graph.op('Tanh', [alike(shape)])], { perm }),
      ]);
      return graph.op('MatMul', [graph.op('Softmax', [scores]), alike(shape)]);
    },
  ],
  [
    2,
    always,
    ({ graph, random }, x, shape) => {
      const axis = anyAxis(random, shape);
      const isElements = random.chance(0.3);
      const dims = isElements ? shape.with(axis, 2) : random.shape(random.int(0, 2), 1, 3);
      const indices = graph.integers(
        random.list(sizeOf(dims), () => random.int(-shape.at(axis), shape.at(axis) - 1)),
        dims,
      );
      return graph.op(isElements ? 'GatherElements' : 'Gather', [x, indices], { axis });
    },
  ],
  [
    1,
    always,
    ({ graph, random }, x, shape) => {
      const axis = random.int(0, shape.length);
      const wider = graph.op('Unsqueeze', [x, graph.integers([axis])]);
      const factors = graph.integers([...shape, 1].map((_, at) => (at === axis ? 2 : 1)));
      return random.chance() ? wider : graph.op(random.pick(['Expand', 'Tile']), [wider, factors]);
    },
  ],
];
