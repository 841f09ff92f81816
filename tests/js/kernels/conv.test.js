import assert from 'node:assert/strict';
import { test } from 'node:test';
import { runKernel, tf } from '../support/backend.js';
import {
  assertSame,
  check,
  checkRefusal,
  sweep,
  toData,
  toTensor,
} from '../support/differential.js';
import { transposeCase } from '../support/finite-differences.js';
import * as naive from '../support/naive-products.js';
import { Random } from '../support/random.js';

// Both sides of a vector, a panel, the narrow microkernel's rule and the rule that merges taps.
const channelCounts = [1, 2, 3, 4, 5, 7, 8, 9, 12, 16, 17, 31, 32, 33];
const toFirst = [0, 3, 1, 2];

/** Float32 rounding of a sum of so many terms below one in size. */
const toleranceOf = (terms) => ({ absolute: 1e-6 + 4e-7 * terms, relative: 1e-5 });

function drawPadding(random, rank) {
  const pad = random.pick(['same', 'same', 'valid', random.int(0, 3), 'explicit']);
  if (typeof pad === 'number')
    return { pad, dimRoundingMode: random.pick(['floor', 'round', 'ceil']) };
  if (pad !== 'explicit') return { pad };
  return { pad: [[0, 0], ...random.list(rank, () => random.shape(2, 0, 3)), [0, 0]] };
}

function drawLayer(random, { rank = 2, depthwise = false, longest = 12, column = false }) {
  const taps = random.list(rank, () => random.pick(rank === 2 ? [1, 2, 3, 3, 4, 5] : [1, 2, 3]));
  const dilations = random.shape(rank, 1, random.chance(0.25) ? 3 : 1);
  const strides = random.shape(rank, 1, random.pick([1, 2, 4]));
  const spatial = taps.map((size, axis) => (size - 1) * dilations[axis] + random.int(1, longest));
  if (column) taps[rank - 1] = spatial[rank - 1] = 1;
  const inputs = random.pick(channelCounts);
  const outputs = random.pick(depthwise ? [1, 1, 1, 2, 5] : channelCounts);
  const special = random.chance(0.2) ? 0.01 : 0;
  return {
    x: random.tensor([random.int(1, 2), ...spatial, inputs], 'float32', { special }),
    filter: random.tensor([...taps, inputs, outputs], 'float32', {
      special: special * random.int(0, 1),
    }),
    attrs: { strides, dilations, depthwise, ...drawPadding(random, rank) },
    special,
  };
}

function drawFused(random, name, { x, filter, attrs }, tolerance) {
  const { shape } = naive.convolution(x.shape, filter.shape, attrs);
  const first = random.chance(0.3);
  const inLayout = (data) => (first ? naive.permute(data, toFirst) : data);
  const outShape = first ? toFirst.map((axis) => shape[axis]) : shape;
  const drawOperand = () => {
    const anyShape = random.broadcastable(outShape);
    return random.tensor(random.pick([[], [shape[3]], anyShape.length === 1 ? [1] : anyShape]));
  };
  const aligned = (data) =>
    first && data.shape.length === 1 ? { ...data, shape: [data.shape[0], 1, 1] } : data;
  const hasBias = random.chance(0.8);
  const fused = {
    ...attrs,
    pad: first && Array.isArray(attrs.pad) ? toFirst.map((axis) => attrs.pad[axis]) : attrs.pad,
    dataFormat: first ? 'NCHW' : 'NHWC',
    activation: random.pick(naive.activationNames),
    leakyreluAlpha: 0.25,
  };
  return {
    inputs: [inLayout(x), filter, drawOperand(), drawOperand()],
    run: (x, filter, bias, preluActivationWeights) =>
      runKernel(name, { x, filter, preluActivationWeights, ...(hasBias && { bias }) }, fused),
    reference: (_, __, bias, slopes) => {
      const y = inLayout(naive.conv(x, filter, attrs));
      return naive.biasAndActivate(y, hasBias && aligned(bias), fused.activation, aligned(slopes));
    },
    tolerance: tolerance ?? toleranceOf(filter.values.length / shape[3]),
    fused,
  };
}

sweep('FusedConv2D', 300, (random) => drawFused(random, 'FusedConv2D', drawLayer(random, {})));

sweep('FusedDepthwiseConv2D', 300, (random) =>
  drawFused(random, 'FusedDepthwiseConv2D', drawLayer(random, { depthwise: true, longest: 20 })),
);

// Every length of span, with padding that the loops skip and padding that is too wide for that.
sweep('depthwise convolution with unrolled windows', 300, (random) => {
  const size = random.pick([3, 5]);
  const taps = [random.pick([size, size, size, 1, 4]), size];
  const margins = random.list(2, () => random.shape(2, 0, (size + 1) / 2));
  const spatial = taps.map((span, axis) => {
    const least = Math.max(1, span - margins[axis][0] - margins[axis][1]);
    return least + random.int(0, axis === 0 ? 4 : 34);
  });
  const channels = random.pick([4, 6, 8, 20]);
  const special = () => random.pick([0, 0, 0.02]);
  return drawFused(random, 'FusedDepthwiseConv2D', {
    x: random.tensor([1, ...spatial, channels], 'float32', { special: special() }),
    filter: random.tensor([...taps, channels, random.pick([1, 1, 2])], 'float32', {
      special: special(),
    }),
    attrs: {
      strides: random.shape(2, 1, 2),
      dilations: [1, 1],
      depthwise: true,
      pad: [[0, 0], ...margins, [0, 0]],
    },
  });
});

// A span takes pixels a dilation apart, and the ring holds the rows between taps up to 4 apart.
sweep('dilated and wide depthwise windows', 300, (random) => {
  const taps = [random.pick([1, 3, 3, 5]), random.pick([1, 2, 3, 3, 3, 5, 5, 6, 7, 11])];
  const dilations = [random.pick([1, 2, 4, 5]), random.pick([1, 2, 2, 3, 4, 7])];
  const reach = taps.map((size, axis) => (size - 1) * dilations[axis]);
  const margins = reach.map((cells) =>
    random.list(2, () => random.pick([cells >> 1, cells >> 1, random.int(0, (cells >> 1) + 2)])),
  );
  const spatial = reach.map((cells, axis) => {
    const least = Math.max(1, cells + 1 - margins[axis][0] - margins[axis][1]);
    return least + random.int(0, axis === 0 ? 11 : random.pick([8, 26 * dilations[1]]));
  });
  const channels = random.pick([3, 4, 6, 8]);
  const special = () => random.pick([0, 0, 0, 0.01]);
  return drawFused(random, 'FusedDepthwiseConv2D', {
    x: random.tensor([random.pick([1, 1, 2]), ...spatial, channels], 'float32', {
      special: special(),
    }),
    filter: random.tensor([...taps, channels, random.pick([1, 1, 2])], 'float32', {
      special: special(),
    }),
    attrs: {
      strides: [1, random.pick([1, 1, 1, 2])],
      dilations,
      depthwise: true,
      pad: [[0, 0], ...margins, [0, 0]],
    },
  });
});

sweep('depthwise convolution on both sides of the rule that spaces pixels out', 40, (random) => {
  const taps = random.list(2, () => random.pick([2, 3, 3, 5]));
  const dilations = random.shape(2, 1, random.pick([1, 1, 2]));
  const spatial = taps.map(
    (size, axis) => (size - 1) * dilations[axis] + random.int(1, axis === 0 ? 2 : 12),
  );
  const multiplier = random.pick([1, 1, 2]);
  const inputs = random.pick([128, 256, 512, 1024]) / multiplier;
  const special = () => random.pick([0, 0, 0.01]);
  return drawFused(random, 'FusedDepthwiseConv2D', {
    x: random.tensor([1, ...spatial, inputs], 'float32', { special: special() }),
    filter: random.tensor([...taps, inputs, multiplier], 'float32', { special: special() }),
    attrs: {
      strides: random.shape(2, 1, 2),
      dilations,
      depthwise: true,
      ...drawPadding(random, 2),
    },
  });
});

// At stride 1 their vectors hold several pixels, in blocks of 24 or 48 values.
sweep('depthwise convolution of under four channels', 120, (random) => {
  const taps = random.shape(2, 1, 5);
  const dilations = random.shape(2, 1, 2);
  const [inputs, multiplier] = random.pick([
    [1, 1],
    [2, 1],
    [3, 1],
    [3, 1],
    [1, 2],
    [1, 3],
  ]);
  const beyond = [random.int(1, 3), random.int(5, random.pick([26, 100]))];
  const spatial = taps.map((size, axis) => (size - 1) * dilations[axis] + beyond[axis]);
  const special = random.pick([0, 0, 0.02]);
  const strides = [random.int(1, 2), random.pick([1, 1, 1, 2])];
  return drawFused(random, 'FusedDepthwiseConv2D', {
    x: random.tensor([random.int(1, 2), ...spatial, inputs], 'float32', { special }),
    filter: random.tensor([...taps, inputs, multiplier], 'float32', { special }),
    attrs: { strides, dilations, depthwise: true, ...drawPadding(random, 2) },
  });
});

sweep('one input channel on both sides of the rule that makes it depthwise', 80, (random) => {
  const taps = [random.int(1, 3), random.pick([1, 3, 8, 16, 17])];
  const special = random.pick([0, 0, 0.01]);
  const spatial = taps.map((size, axis) => size + random.int(0, axis === 0 ? 4 : 70));
  return drawFused(random, 'FusedConv2D', {
    x: random.tensor([random.int(1, 2), ...spatial, 1], 'float32', { special }),
    filter: random.tensor([...taps, 1, random.int(1, 4)]),
    attrs: { strides: random.shape(2, 1, 2), ...drawPadding(random, 2) },
  });
});

// A run that is padding for a whole group of pixels is left out. Narrow images mix the two.
sweep('convolution whose windows are mostly padding', 80, (random) => {
  const inputs = random.pick([4, 9, 32]);
  const special = random.pick([0, 0, 0.005]);
  return drawFused(random, 'FusedConv2D', {
    x: random.tensor([random.int(1, 2), ...random.shape(2, 1, 14), inputs], 'float32', { special }),
    filter: random.tensor([3, 3, inputs, random.pick([8, 16, 21])]),
    attrs: { strides: [1, 1], dilations: random.shape(2, 1, 12), pad: 'same' },
  });
});

sweep('1x1 convolution across tiles and blocks of weights', 40, (random) => {
  const [inputs, outputs] = random.pick([
    [3, 70],
    [64, 4],
    [260, 200],
    [24, 24],
  ]);
  return drawFused(random, 'FusedConv2D', {
    x: random.tensor([1, random.int(1, 9), random.int(1, 26), inputs]),
    filter: random.tensor([1, 1, inputs, outputs]),
    attrs: { strides: [1, 1], pad: 'valid' },
  });
});

// One image makes one row, which takes 32 columns at once.
sweep('windows that are the whole image, or nearly', 80, (random) => {
  const taps = random.shape(2, 1, 4);
  const spatial = taps.map((size) => size + Number(random.chance(0.15)));
  const inputs = random.pick([1, 3, 8, 33]);
  const special = random.pick([0, 0, 0.01]);
  return drawFused(random, 'FusedConv2D', {
    x: random.tensor([random.pick([1, 1, 2, 7]), ...spatial, inputs], 'float32', { special }),
    filter: random.tensor([...taps, inputs, random.pick([2, 31, 32, 40, 64, 107])]),
    attrs: { strides: random.shape(2, 1, 4), pad: random.pick(['valid', 'valid', 'same']) },
  });
});

// Winograd's method takes over at 12 tiles of 4x4 and a dozen channels.
sweep('3x3 and 5x5 convolution on both sides of the Winograd rule', 40, (random) => {
  const side = random.pick([3, 3, 5]);
  const inputs = random.pick([4, 13, 16, 24]);
  const special = random.pick([0, 0, 0.0003]);
  return drawFused(random, 'FusedConv2D', {
    x: random.tensor([random.int(1, 2), ...random.shape(2, 10, 24), inputs], 'float32', {
      special,
    }),
    filter: random.tensor([side, side, inputs, random.pick([3, 4, 16, 19])]),
    attrs: { strides: [1, 1], ...drawPadding(random, 2) },
  });
});

// From about 170 channels on, tiles go in long blocks. Half the outputs at a time go in short ones.
test('Winograd convolution in long blocks agrees with that in short ones', () => {
  const random = new Random(3);
  for (const width of [24, 41, 90]) {
    tf.tidy(() => {
      const x = toTensor(random.tensor([1, 25, width, 172]));
      const filter = toTensor(random.tensor([3, 3, 172, 178]));
      const convolve = (weights) => tf.conv2d(x, weights, 1, 'same');
      const halves = tf.concat(tf.split(filter, 2, 3).map(convolve), 3);
      assertSame(toData(convolve(filter)), toData(halves), toleranceOf(9 * 172));
    });
  }
});

// With few channels and over 480 tiles, blocks are twice as long. One image at a time, they are not.
test('Winograd convolution in double blocks agrees with that in short ones', () => {
  const random = new Random(4);
  tf.tidy(() => {
    const x = toTensor(random.tensor([2, 61, 67, 16]));
    const filter = toTensor(random.tensor([3, 3, 16, 19]));
    const convolve = (images) => tf.conv2d(images, filter, 1, 'same');
    const singly = tf.concat(tf.split(x, 2).map(convolve));
    assertSame(toData(convolve(x)), toData(singly), toleranceOf(9 * 16));
  });
});

// Its form down the rows takes over at about 150 pixels, a dozen across, and a longer row of taps.
sweep('filters 3 or 5 high on both sides of the rule for Winograd by rows', 60, (random) => {
  const inputs = random.pick([1, 3, 8, 11]);
  const width = random.pick([2, 4, 7, 13]);
  const across = random.int(1, 3);
  const special = random.pick([0, 0, 0.0005]);
  const spatial = [random.int(9, 20), width + across * random.pick([9, 14, 30, 97])];
  return drawFused(random, 'FusedConv2D', {
    x: random.tensor([random.int(1, 2), ...spatial, inputs], 'float32', { special }),
    filter: random.tensor([random.pick([3, 5]), width, inputs, random.pick([1, 3, 8, 10])]),
    attrs: { strides: [1, across], ...drawPadding(random, 2) },
  });
});

sweep('Conv3D', 40, (random) => {
  const { x, filter, attrs } = drawLayer(random, { rank: 3, longest: 4 });
  return {
    inputs: [x, filter],
    run: (x, filter) => runKernel('Conv3D', { x, filter }, attrs),
    reference: (x, filter) => naive.conv(x, filter, attrs),
    tolerance: toleranceOf(filter.values.length / filter.shape[4]),
    attrs,
  };
});

function sweepGradients(inputKernel, filterKernel, count, kind) {
  sweep(`${inputKernel} and ${filterKernel}`, count, (random) => {
    const { x, filter, attrs, special } = drawLayer(random, kind);
    const { shape } = naive.convolution(x.shape, filter.shape, attrs);
    const dy = random.tensor(shape, 'float32', { special });
    return {
      inputs: [x, filter, dy],
      run: (x, filter, dy) => [
        runKernel(inputKernel, { dy, filter }, { ...attrs, inputShape: x.shape }),
        runKernel(filterKernel, { x, dy }, { ...attrs, filterShape: filter.shape }),
      ],
      reference: (x, filter, dy) => naive.convGradients(x, filter, dy, attrs),
      tolerance: toleranceOf(
        dy.values.length / shape.at(-1) + filter.values.length / x.shape.at(-1),
      ),
      attrs,
    };
  });
}

sweepGradients('Conv2DBackpropInput', 'Conv2DBackpropFilter', 150, {});
sweepGradients('Conv2DBackpropInput', 'Conv2DBackpropFilter', 12, { longest: 30 });
sweepGradients('Conv3DBackpropInputV2', 'Conv3DBackpropFilterV2', 30, { rank: 3, longest: 4 });
sweepGradients('DepthwiseConv2dNativeBackpropInput', 'DepthwiseConv2dNativeBackpropFilter', 100, {
  depthwise: true,
});

// An image one cell wide is turned on its side, unless padding widens it.
for (const [name, depthwise] of [
  ['Conv2D', false],
  ['DepthwiseConv2dNative', true],
]) {
  const kind = { depthwise, longest: 30, column: true };
  const fused = depthwise ? 'FusedDepthwiseConv2D' : 'FusedConv2D';
  sweep(`${fused} of a column`, 60, (random) => drawFused(random, fused, drawLayer(random, kind)));
  sweepGradients(`${name}BackpropInput`, `${name}BackpropFilter`, 40, kind);
}

sweep('transposed convolution whose windows lie side by side, or nearly', 80, (random) => {
  const taps = random.shape(2, 2, 4);
  const strides = [random.int(1, 4), taps[1]];
  const width = taps[1] * random.int(1, 14) + Number(random.chance(0.2));
  const channels = random.pick([1, 2, 3, 5, 8]);
  const x = random.tensor([random.int(1, 2), random.int(4, 9), width, channels]);
  const filter = random.tensor([...taps, channels, random.pick([1, 4, 7, 16])]);
  const attrs = { strides, pad: random.pick(['same', 'valid']) };
  const dy = random.tensor(naive.convolution(x.shape, filter.shape, attrs).shape);
  const [scale, bias] = random.list(2, () => random.tensor([channels]));
  const activation = random.pick(['relu', 'sigmoid']);
  return {
    inputs: [dy, filter, scale, bias],
    run: (dy, filter, scale, bias) =>
      tf.tidy(() => {
        const dx = tf.conv2dTranspose(dy, filter, x.shape, strides, attrs.pad);
        return tf[activation](tf.add(tf.mul(dx, scale), bias));
      }),
    reference: () => {
      const [dx] = naive.convGradients(x, filter, dy, attrs);
      const values = dx.values.map((value, i) => value * scale.values[i % channels]);
      return naive.biasAndActivate({ ...dx, values }, bias, activation);
    },
    tolerance: toleranceOf(filter.values.length / channels),
    attrs,
  };
});

sweep('channels-first gradients', 20, (random) => {
  const pad = random.pick(['same', 'valid']);
  const strides = random.int(1, 2);
  return {
    inputs: [random.tensor([2, 3, ...random.shape(2, 3, 7)]), random.tensor([3, 2, 3, 4])],
    run: (...inputs) =>
      tf.grads((x, filter) => tf.square(tf.conv2d(x, filter, strides, pad, 'NCHW')))(inputs),
    tolerance: toleranceOf(500),
  };
});

test('a convolution of no channels gives its bias', () => {
  const [x, filter, bias] = [tf.zeros([1, 3, 3, 0]), tf.zeros([2, 2, 0, 2]), tf.tensor([-1, 7])];
  const y = tf.fused.conv2d({ x, filter, bias, strides: 2, pad: 'valid', activation: 'relu6' });
  assert.deepEqual(y.arraySync(), [[[[0, 6]]]]);
});

test('a NaN of either sign passes every fused clamp', () => {
  for (const bits of [0x7fc00000, 0xffc00000]) {
    const x = tf.tensor(new Float32Array(new Uint32Array(64).fill(bits).buffer), [1, 2, 2, 16]);
    for (const activation of ['relu', 'relu6']) {
      const attrs = { x, strides: 1, pad: 'same', activation };
      const results = [
        [1, 1, 16, 2],
        [1, 1, 16, 9],
        [2, 2, 16, 2],
        [2, 2, 16, 9],
      ].map((shape) => tf.fused.conv2d({ ...attrs, filter: tf.ones(shape) }));
      results.push(tf.fused.depthwiseConv2d({ ...attrs, filter: tf.ones([3, 3, 16, 1]) }));
      for (const y of results) assert.ok(y.dataSync().every(Number.isNaN));
    }
  }
});

test('a huge dilation or padding costs no more than the job', () => {
  const x = tf.fill([1, 3, 3, 4], 2);
  for (const convolve of [tf.conv2d, tf.depthwiseConv2d]) {
    const y = convolve(x, tf.ones([3, 3, 4, 1]), 1, 'same', 'NHWC', 1e8);
    assert.ok(y.dataSync().every((value) => value === 8 / y.shape[3]));
  }
});

test('packed weights are never served for another bias, scale or shape', () => {
  const weights = tf.tensor([1, 2, 3, 4], [1, 1, 2, 2]);
  const x = tf.ones([1, 3, 3, 2]);
  const corner = (make) => Array.from(tf.tidy(make).dataSync().slice(0, 2));
  const convolve = () => tf.conv2d(x, weights, 1, 'same');
  for (let round = 0; round < 40; round++) {
    assert.deepEqual(
      corner(() => tf.add(convolve(), [round, 1])),
      [4 + round, 7],
    );
    assert.deepEqual(
      corner(() => tf.mul(convolve(), round + 1)),
      [4 * round + 4, 6 * round + 6],
    );
    assert.deepEqual(
      corner(() => tf.conv2d(x, tf.reshape(weights, [2, 1, 2, 1]), 1, 'same')),
      [10, 10],
    );
    assert.deepEqual(
      corner(() => tf.depthwiseConv2d(x, weights, 1, 'same')),
      [1, 2],
    );
  }
});

test('bad convolutions are refused by name', () => {
  const convolve = (xShape, filterShape, attrs) => () =>
    runKernel(
      'FusedConv2D',
      { x: tf.ones(xShape), filter: tf.ones(filterShape) },
      { strides: 1, pad: 'valid', ...attrs },
    );
  const [x, filter] = [
    [1, 4, 4, 2],
    [2, 2, 2, 3],
  ];
  checkRefusal(convolve(x, [2, 2, 5, 3]), /FusedConv2D: the input has 2 channels.* 5/);
  checkRefusal(convolve([4, 2], filter), /FusedConv2D: the input must have rank 4/);
  checkRefusal(convolve(x, [9, 9, 2, 3]), /FusedConv2D: a window of 9 does not fit/);
  checkRefusal(convolve(x, filter, { strides: 0 }), /FusedConv2D: strides must be positive/);
  checkRefusal(convolve(x, filter, { dilations: -1 }), /FusedConv2D: dilations must be positive/);
  checkRefusal(convolve(x, filter, { pad: 'full' }), /FusedConv2D: pad must be/);
  checkRefusal(convolve(x, filter, { pad: 1e6 }), /FusedConv2D: .*too large/);
  checkRefusal(convolve(x, filter, { activation: 'mish' }), /FusedConv2D: .*'mish'/);
  checkRefusal(convolve(x, filter, { activation: 'prelu' }), /FusedConv2D: .*needs its weights/);
  checkRefusal(
    () => tf.conv2dTranspose(tf.ones([1, 2, 2, 3]), tf.ones(filter), x, 1, 'same'),
    /Conv2DBackpropInput: .*but dy is \[1,2,2,3\]/,
  );
});

test('filter gradients over more pixels than one stage takes', () => {
  const random = new Random(1);
  const [image, sequence] = [
    [3, 41, 47, 2],
    [1, 1, 40000, 3],
  ].map((shape) => random.tensor(shape));
  for (const [name, x, shape] of [
    ['conv2d', image, [3, 3, 2, 60]],
    ['depthwiseConv2d', sequence, [1, 3, 3, 4]],
  ]) {
    check(transposeCase(random, shape, (filter) => tf[name](toTensor(x), filter, 1, 'same')));
  }
});
