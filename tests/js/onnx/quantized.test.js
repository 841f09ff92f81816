// Quantised ops and groups beside onnxruntime-web, on drawn sizes and weights.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { BoolArray, encodeModel, float, OnnxGraph } from '../../../common/onnx/graph.js';
import { ourRuntime, ours, runModel } from '../../../common/onnx/runtimes.js';
import { relativeDistance } from '../../../common/onnx/tensors.js';
import {
  bytesOf,
  bytesProduct,
  drawBytes,
  dynamicGroup,
  nBitsProduct,
  productsOfEachKind,
  scalesOf,
} from '../support/quantized-graphs.js';
import { Random, sizeOf } from '../support/random.js';
import { assertAgrees, floats, int64s, onOracle } from './oracle.js';

const tensorBytes = 0;
const [uint4, int4] = [21, 22];

/** Runs `check` on a new graph for each of some seeds. */
function forSeeds(title, count, check) {
  test(title, async () => {
    for (let seed = 0; seed < count; seed++) {
      await check(new OnnxGraph({ opset: 21 }), new Random(seed)).catch((error) => {
        throw new Error(`seed ${seed}: ${error.message}`);
      });
    }
  });
}

async function bytesHeldBy(model) {
  const session = await ours.InferenceSession.create(model);
  const bytes = (await ourRuntime()).statistic(tensorBytes);
  await session.release();
  return bytes;
}

const first = ([outputs]) => Object.values(outputs)[0].data;
const byteFeed = (random, dims) => ({
  type: 'uint8',
  dims,
  data: drawBytes(random, Uint8Array, dims),
});

/** A group may be at most 1.25 times as far from the unrounded product as the oracle is. */
async function assertAsNear(graph, [group, unrounded], feeds) {
  const [model, reference] = [group, unrounded].map((output) => graph.serialize(output));
  const exact = first(await onOracle(reference, [feeds]));
  const theirs = relativeDistance(first(await onOracle(model, [feeds])), exact);
  const distance = relativeDistance(first(await runModel(ours, model, [feeds])), exact);
  assert.ok(distance <= 1.25 * theirs, `it is ${distance} away, and the oracle ${theirs}`);
}

forSeeds('a dynamically quantised product is as near as the oracle', 24, (graph, random) => {
  const [depth, columns] = [random.int(40, 200), random.int(20, 90)];
  const Values = random.pick([Int8Array, Uint8Array]);
  const [each, isTransposed] = [random.pick([[], [columns]]), random.chance()];
  const stored = bytesOf(graph, random, Values, isTransposed ? [columns, depth] : [depth, columns]);
  const parts = [
    isTransposed ? graph.op('Transpose', [stored]) : stored,
    scalesOf(graph, random, each),
    random.chance(0.7) ? bytesOf(graph, random, Values, each) : undefined,
  ];
  // Rows differ in size, as real ones do.
  const feed = floats(random, [2, random.int(8, 20), depth]);
  for (let i = 0; i < depth; i++) feed.data[i] *= 3;
  const x = graph.input(feed.dims);
  const unrounded = graph.op('MatMul', [x, graph.op('DequantizeLinear', parts)]);
  return assertAsNear(graph, [dynamicGroup(graph, 'MatMulInteger', x, parts), unrounded], {
    [x]: feed,
  });
});

forSeeds(
  "a last layer that dequantises a decoder's embeddings stays in 8 bits",
  4,
  async (graph, random) => {
    const [depth, words] = [random.int(64, 100), 2000];
    const x = graph.input([1, depth]);
    const hidden = bytesProduct(graph, random, x, depth, depth, Int8Array);
    const table = random.chance()
      ? graph.op('Transpose', [bytesOf(graph, random, Uint8Array, [words, depth])])
      : bytesOf(graph, random, Uint8Array, [depth, words]);
    const parts = [table, scalesOf(graph, random, []), bytesOf(graph, random, Uint8Array, [])];
    const model = graph.serialize(
      graph.op('MatMul', [hidden, graph.op('DequantizeLinear', parts)]),
    );
    await assertAgrees(model, [{ [x]: floats(random, [1, depth]) }], 0.02);
    assert.ok((await bytesHeldBy(model)) < 1.5 * words * depth);
  },
);

function drawConvolution(random) {
  const [group, rank] = [random.int(1, 3), random.int(1, 2)];
  const each = (low, high, count = rank) =>
    Array.from({ length: count }, () => random.int(low, high));
  const depth = random.pick([1, 3, 40]);
  return {
    input: [random.int(1, 2), group * depth, ...each(7, 12)],
    filter: [group * random.int(1, 5), depth, ...each(1, 3)],
    attributes: { group, strides: each(1, 2), dilations: each(1, 2), pads: each(0, 2, 2 * rank) },
  };
}

forSeeds('so is a dynamically quantised convolution', 8, (graph, random) => {
  const { input, filter, attributes } = drawConvolution(random);
  const x = graph.input(input);
  const parts = [
    bytesOf(graph, random, Uint8Array, filter),
    scalesOf(graph, random, []),
    bytesOf(graph, random, Uint8Array, []),
  ];
  const unrounded = graph.op('Conv', [x, graph.op('DequantizeLinear', parts)], attributes);
  const group = dynamicGroup(graph, 'ConvInteger', x, parts, attributes);
  return assertAsNear(graph, [group, unrounded], { [x]: floats(random, input) });
});

forSeeds('ConvInteger is exact', 12, (graph, random) => {
  const { input, filter, attributes } = drawConvolution(random);
  const x = graph.input(input, Uint8Array);
  const constants = [filter, [], []].map((shape) => bytesOf(graph, random, Uint8Array, shape));
  const y = graph.op('ConvInteger', [x, ...constants], attributes);
  return assertAgrees(graph.serialize([y, Int32Array]), [{ [x]: byteFeed(random, input) }]);
});

forSeeds('MatMulInteger is exact where float32 is not', 3, (graph, random) => {
  const x = graph.input([3, 3000], Uint8Array);
  const y = graph.op('MatMulInteger', [x, bytesOf(graph, random, Uint8Array, [3000, 40])]);
  return assertAgrees(graph.serialize([y, Int32Array]), [{ [x]: byteFeed(random, [3, 3000]) }]);
});

forSeeds('MatMulNBits takes every width, block and kind of zero point', 40, (graph, random) => {
  const [depth, columns, bits] = [
    random.int(30, 300),
    random.int(20, 70),
    random.pick([4, 4, 4, 2, 8]),
  ];
  const zeros = random.pick([undefined, 'packed', bits === 4 ? 'float' : undefined]);
  const x = graph.input([1, 'rows', depth]);
  const options = { bits, zeros, block: random.pick([16, 32, 32, 64, 128]), bias: random.chance() };
  const model = graph.serialize(nBitsProduct(graph, random, x, depth, columns, options));
  const feeds = [1, random.int(2, 11)].map((rows) => ({ [x]: floats(random, [1, rows, depth]) }));
  return assertAgrees(model, feeds, 0.01);
});

/** Returns the bytes of a model, with some of its tensors of bytes read as ones of 4 bits. */
function withFourBits(graph, output, names, dataType) {
  const model = graph.model(output);
  for (const tensor of model.graph.initializer.filter(({ name }) => names.includes(name))) {
    Object.assign(tensor, {
      dataType,
      rawData: tensor.rawData.slice(0, Math.ceil(tensor.rawData.length / 2)),
    });
  }
  return encodeModel(model);
}

forSeeds('GatherBlockQuantized takes each type and axis', 30, (graph, random) => {
  const dataType = random.pick([undefined, uint4, int4]);
  const bits = dataType ? 4 : random.pick([4, 8]);
  const [gathered, axis] = dataType ? [random.pick([0, 0, 1]), random.pick([0, 1, 1])] : [0, 1];
  const shape = [random.int(17, 40), dataType ? random.int(17, 70) : 32 * random.int(1, 3)];
  const blocks = shape.map((length, at) => (at === axis ? Math.ceil(length / 16) : length));
  const stored = ([rows, length]) =>
    bytesOf(graph, random, Uint8Array, [rows, dataType ? length : (length * bits) / 8]);
  const [table, zero] = [stored(shape), random.chance() ? stored(blocks) : undefined];
  const indices = graph.input([2, 2], BigInt64Array);
  const attributes = { gather_axis: gathered, quantize_axis: axis, block_size: 16, bits };
  const inputs = [table, indices, scalesOf(graph, random, blocks), zero];
  const y = graph.op('com.microsoft.GatherBlockQuantized', inputs, attributes);
  const model = withFourBits(graph, y, dataType ? [table, zero] : [], dataType);
  return assertAgrees(model, [{ [indices]: int64s([0, 16, -1, 5], [2, 2]) }], 1e-6);
});

forSeeds(
  '4-bit weights are dequantised by block, and refused elsewhere',
  4,
  async (graph, random) => {
    const [x, values] = [graph.input([5, 7]), bytesOf(graph, random, Uint8Array, [5, 7])];
    const weights = graph.op('DequantizeLinear', [values, scalesOf(graph, random, [5, 2])], {
      block_size: 4,
    });
    const model = () =>
      withFourBits(graph, graph.op('Add', [x, weights]), [values], random.pick([uint4, int4]));
    await assertAgrees(model(), [{ [x]: floats(random, [5, 7]) }]);
    const other = new OnnxGraph({ opset: 21 });
    const zero = bytesOf(other, random, Uint8Array, []);
    const bytes = other.op('QuantizeLinear', [other.input([3]), other.scalar(1), zero]);
    const refused = withFourBits(other, [bytes, Uint8Array], [zero], uint4);
    await assert.rejects(
      ours.InferenceSession.create(refused),
      /QuantizeLinear with tensors of 4 bits/,
    );
  },
);

forSeeds('a table of bytes is looked up exactly', 8, async (graph, random) => {
  const Values = random.pick([Int8Array, Uint8Array]);
  const shape = [9, ...random.pick([[8], [7], [3, 5]])];
  const indices = graph.input(['count'], BigInt64Array);
  const model = graph.serialize([
    graph.op('Gather', [bytesOf(graph, random, Values, shape), indices]),
    Values,
  ]);
  await assertAgrees(model, [{ [indices]: int64s([8, 0, -2, 3]) }]);
  await assert.rejects(runModel(ours, model, [{ [indices]: int64s([9]) }]), /an index is outside/);
});

forSeeds('the QLinear ops give the same bytes', 6, (graph, random) => {
  const { input, filter, attributes } = drawConvolution(random);
  const scaled = (x, factor = 1) => [
    x,
    graph.scalar(factor * random.float(0.005, 0.01)),
    bytesOf(graph, random, Uint8Array, []),
  ];
  const [x, matrix] = [graph.input(input, Uint8Array), graph.input([4, 30], Uint8Array)];
  const result = (factor) => scaled('', factor).slice(1);
  const constant = (shape) => scaled(bytesOf(graph, random, Uint8Array, shape));
  const bias = (length) => graph.constant(Int32Array.from({ length }, () => random.int(-999, 999)));
  const microsoft = (name, inputs, own) => graph.op(`com.microsoft.${name}`, inputs, own);
  const outputs = [
    graph.op(
      'QLinearConv',
      [...scaled(x), ...constant(filter), ...result(sizeOf(filter.slice(1))), bias(filter[0])],
      attributes,
    ),
    graph.op('QLinearMatMul', [...scaled(matrix), ...constant([30, 6]), ...result(20)]),
    microsoft('QGemm', [...scaled(matrix), ...constant([6, 30]), bias(6), ...result(20)], {
      transB: 1,
    }),
    microsoft('QLinearAdd', [...scaled(matrix), ...constant([30]), ...result(2)]),
    microsoft('QLinearMul', [...scaled(matrix), ...constant([4, 1]), ...result(2)]),
    microsoft('QLinearSigmoid', [...scaled(matrix), ...result()]),
    microsoft('QLinearLeakyRelu', [...scaled(matrix), ...result()], { alpha: float(0.2) }),
    microsoft('QLinearGlobalAveragePool', [...scaled(x), ...result()]),
    microsoft('QLinearConcat', [...result(), ...scaled(matrix), ...constant([4, 2])], { axis: 1 }),
  ];
  const model = graph.serialize(...outputs.map((output) => [output, Uint8Array]));
  return assertAgrees(model, [
    { [x]: byteFeed(random, input), [matrix]: byteFeed(random, [4, 30]) },
  ]);
});

test('weights stay in their bits, and both branches of a merged model share them', async () => {
  const [graph, random, size] = [new OnnxGraph(), new Random(1), 512];
  const [x, condition] = [graph.input([1, size]), graph.input([], BoolArray)];
  const parts = [bytesOf(graph, random, Int8Array, [size, size]), graph.scalar(0.01)];
  const branch = (prefix) => {
    const inner = new OnnxGraph({ prefix });
    return inner.asAttribute(dynamicGroup(inner, 'MatMulInteger', x, parts));
  };
  const indices = graph.input([1], BigInt64Array);
  const model = graph.serialize(
    graph.op('If', [condition], { then_branch: branch('then'), else_branch: branch('else') }),
    nBitsProduct(graph, random, x, size, size),
    [graph.op('Gather', [bytesOf(graph, random, Uint8Array, [size, size]), indices]), Uint8Array],
  );
  const bitsHeld = (8 * (await bytesHeldBy(model))) / size ** 2;
  assert.ok(
    bitsHeld > 20 && bitsHeld < 8 + 5 + 8 + 0.5,
    `it holds ${bitsHeld} bits for three weights`,
  );
  assert.equal((await ourRuntime()).statistic(tensorBytes), 0);
});

test('an input of the wrong depth and weights of the wrong size are named', async () => {
  const [graph, random] = [new OnnxGraph(), new Random(1)];
  const x = graph.input([1, 'depth']);
  for (const output of productsOfEachKind(graph, random, x, 64, 32)) {
    const run = runModel(ours, graph.serialize(output), [{ [x]: floats(random, [1, 65]) }]);
    await assert.rejects(run, /\[1,65\] cannot be multiplied by weights of \[64,32\]/);
  }
  const inputs = [
    x,
    bytesOf(graph, random, Uint8Array, [32, 1, 16]),
    scalesOf(graph, random, [64]),
  ];
  const short = graph.op('com.microsoft.MatMulNBits', inputs, { K: 64, N: 32, block_size: 32 });
  await assert.rejects(
    ours.InferenceSession.create(graph.serialize(short)),
    /B must hold \[32,32\]/,
  );
});
