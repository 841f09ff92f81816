// What ONNX's node tests leave out, beside onnxruntime-web.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { BoolArray, encodeModel, float, OnnxGraph } from '../../../common/onnx/graph.js';
import { heapTensorBytes, ours, runModel } from '../../../common/onnx/runtimes.js';
import { Random } from '../support/random.js';
import { assertAgrees, flag, floats, int64s, oneNode, weights } from './oracle.js';

after(async () => assert.equal(await heapTensorBytes(), 0));

const random = new Random(1);
const ints = (dims, draw) => ({
  type: 'int32',
  dims,
  data: Int32Array.from({ length: dims.reduce((a, b) => a * b, 1) }, (_, i) => draw(i)),
});
const some = (...dims) => floats(random, dims);

const two = { outputs: ['float32', 'float32'] };
const padding = ints([2, 7], (i) => Number(i % 7 < (i < 7 ? 7 : 4)));
const projection = () => [some(2, 4, 12), some(12, 36), some(36)];
const ms = 'com.microsoft.';

const cases = [
  [`${ms}Gelu`, [some(3, 20)]],
  [`${ms}BiasGelu`, [some(3, 20), some(20)]],
  [`${ms}FastGelu`, [some(3, 20), some(20)]],
  [`${ms}QuickGelu`, [some(3, 20)]],
  [`${ms}FusedMatMul`, [some(2, 5, 3), some(2, 4, 5)], { transA: 1, transB: 1, alpha: float(0.5) }],
  [
    `${ms}SkipLayerNormalization`,
    [some(2, 3, 20), some(2, 3, 20), some(20), some(20), some(20)],
    {},
    { outputs: ['float32', undefined, undefined, 'float32'] },
  ],
  [`${ms}SkipSimplifiedLayerNormalization`, [some(2, 3, 20), some(2, 3, 20), some(20), some(20)]],
  ['SimplifiedLayerNormalization', [some(2, 3, 20), some(20)]],
  [
    `${ms}EmbedLayerNormalization`,
    [
      ints([2, 7], (i) => i % 9),
      ints([2, 7], (i) => i % 2),
      some(9, 16),
      some(8, 16),
      some(2, 16),
      some(16),
      some(16),
      padding,
    ],
    {},
    { outputs: ['float32', 'int32'] },
  ],
  [`${ms}Attention`, [...projection(), ints([2], (i) => 4 - i)], { num_heads: 3 }],
  [`${ms}Attention`, [...projection(), ints([4], (i) => [4, 3, 1, 0][i])], { num_heads: 3 }],
  [
    `${ms}Attention`,
    [...projection(), ints([2, 4, 4], (i) => Number(i % 3 > 0)), undefined, some(1, 3, 4, 4)],
    { num_heads: 3 },
  ],
  [
    `${ms}Attention`,
    [...projection(), padding, some(2, 2, 3, 3, 4)],
    { num_heads: 3, unidirectional: 1 },
    two,
  ],
  [
    `${ms}Attention`,
    projection(),
    { num_heads: 2, qkv_hidden_sizes: [10, 10, 16], scale: float(0.3) },
  ],
  [
    `${ms}MultiHeadAttention`,
    [some(2, 4, 12), some(2, 7, 12), some(2, 7, 6), some(30), padding],
    { num_heads: 3 },
  ],
  [
    `${ms}MultiHeadAttention`,
    [some(2, 4, 12), some(2, 3, 7, 4), some(2, 3, 7, 4), some(36)],
    { num_heads: 3 },
  ],
  [
    `${ms}MultiHeadAttention`,
    [
      some(2, 4, 12),
      some(2, 4, 12),
      some(2, 4, 12),
      undefined,
      undefined,
      some(2, 3, 4, 7),
      some(2, 3, 3, 4),
      some(2, 3, 3, 4),
    ],
    { num_heads: 3, unidirectional: 1 },
    { outputs: ['float32', 'float32', 'float32'] },
  ],
  ['Softmax', [some(2, 3, 4)], {}, { opset: 11 }],
  ['LogSoftmax', [some(2, 3, 4)], { axis: 0 }, { opset: 7 }],
  ['Clip', [some(9)], { min: float(-0.2) }, { opset: 10 }],
  ['Pad', [some(3, 4)], { pads: [1, -1, 0, 2], value: float(3) }, { opset: 10 }],
  ['Slice', [some(3, 4)], { starts: [1, -3], ends: [9, -1] }, { opset: 9 }],
  ['Split', [some(3, 4)], { axis: 1, split: [1, 3] }, { ...two, opset: 11 }],
  ['TopK', [some(3, 4)], { k: 2, axis: 0 }, { outputs: ['float32', 'int64'], opset: 9 }],
  [
    'Upsample',
    [some(1, 2, 3, 4), { ...some(4), data: Float32Array.of(1, 1, 2, 1.5) }],
    { mode: 'linear' },
    { opset: 9 },
  ],
  [
    'Resize',
    [some(1, 2, 7, 9), { ...some(4), data: Float32Array.of(1, 1, 0.6, 2.5) }],
    {},
    { opset: 10 },
  ],
  [
    'Resize',
    [some(1, 3, 40, 9), undefined, undefined, int64s([1, 3, 7, 20])],
    { mode: 'cubic', antialias: 1, exclude_outside: 1 },
  ],
  ['GlobalLpPool', [some(2, 3, 4, 5)], { p: 3 }],
  [
    'MaxPool',
    [some(2, 3, 5, 6)],
    { kernel_shape: [2, 3], strides: [2, 1], pads: [1, 1, 0, 1] },
    { outputs: ['float32', 'int64'] },
  ],
  ['Einsum', [some(2, 1, 3, 4), some(2, 5, 4, 3)], { equation: '...ij,...jk' }],
  ['Einsum', [some(3, 4), some(4, 5), some(5)], { equation: 'ab, bc, c -> ca' }],
  [
    'Div',
    [int64s([7, -7, 7, -7, 6, -1]), int64s([2, 2, -2, -2, -3, 5])],
    {},
    { outputs: ['int64'] },
  ],
  [
    'LSTM',
    [some(5, 2, 3), some(1, 16, 3), some(1, 16, 4)],
    {
      hidden_size: 4,
      clip: float(0.4),
      input_forget: 1,
      activations: ['HardSigmoid', 'Softsign', 'Tanh'],
    },
  ],
  ['ScatterND', [some(3, 4), int64s([2, 0, 2], [3, 1]), some(3, 4)], { reduction: 'min' }],
  // Long enough to pause in, with sizes that fill no whole vector. The last is too wide for one op.
  ...[
    ['RNN', 1, 37],
    ['GRU', 3, 37],
    ['GRU', 3, 70, { linear_before_reset: 1 }],
    ['LSTM', 4, 133],
    ['LSTM', 4, 230],
  ].map(([op, gates, size, more]) => [
    op,
    [
      some(300, 3, 2),
      some(2, gates * size, 2),
      floats(random, [2, gates * size, size], -0.1, 0.1),
      some(2, 2 * gates * size),
      undefined,
      some(2, 3, size),
    ],
    { hidden_size: size, direction: 'bidirectional', ...more },
    two,
  ]),
  ['NonZero', [ints([3, 4, 2], (i) => i % 3)], {}, { outputs: ['int64'] }],
  ['NonZero', [ints([3, 4], () => 0)], {}, { outputs: ['int64'] }],
  ...['zeros', 'border', 'reflection'].flatMap((padding_mode) =>
    [0, 1].map((align_corners) => [
      'GridSample',
      [some(2, 3, 5, 4), floats(random, [2, 6, 7, 2], -3, 3)],
      { padding_mode, align_corners },
    ]),
  ),
  [
    'RoiAlign',
    [
      some(2, 3, 9, 12),
      { ...some(2, 4), data: Float32Array.of(1, 2, 30, 15, -6, 3, 5, 4) },
      int64s([1, 0]),
    ],
    { output_height: 2, output_width: 3, spatial_scale: float(0.5) },
  ],
  ['Conv', [some(0, 2, 5), some(3, 2, 2)]],
];

for (const [index, [op, ...rest]] of cases.entries()) {
  test(`${op}, case ${index}`, () => assertAgrees(...oneNode(op, ...rest)));
}

test('a branch follows the input of each run, with a shape that depends on values inside it', () => {
  const graph = new OnnxGraph();
  const [condition, x] = [graph.input([], BoolArray), graph.input(['n'])];
  const [positive, doubled] = ['a', 'b'].map((prefix) => new OnnxGraph({ prefix }));
  const kept = positive.op('Compress', [x, positive.op('Greater', [x, graph.scalar(0)])]);
  const then_branch = positive.asAttribute(positive.op('Exp', [kept]));
  const else_branch = doubled.asAttribute(doubled.op('Concat', [x, x], { axis: 0 }));
  const y = graph.op('Neg', [graph.op('If', [condition], { then_branch, else_branch })]);
  const inputSets = random.list(8, (run) => ({
    [condition]: flag(run % 3),
    [x]: some(6 + (run % 2)),
  }));
  return assertAgrees(graph.serialize(y), inputSets);
});

test('a loop ends by its count or its condition, and its state may grow', () => {
  const graph = new OnnxGraph();
  const [count, x] = [graph.input([], BigInt64Array), graph.input([1, 4])];
  const body = new OnnxGraph({ prefix: 'body' });
  const [turn, , state] = [
    body.input([], BigInt64Array),
    body.input([], BoolArray),
    body.input(['rows', 4]),
  ];
  const row = body.op('Tanh', [
    body.op('MatMul', [body.op('Gather', [state, turn]), weights(graph, random, [4, 4])]),
  ]);
  const grown = body.op('Concat', [state, body.op('Add', [row, x])], { axis: 0 });
  const goesOn = body.op('Less', [turn, body.integers([5], [])]);
  const attributes = { body: body.asAttribute([goesOn, BoolArray], grown, row) };
  const outputs = graph.opWithOutputs(
    2,
    'Loop',
    [count, graph.constant(BoolArray.of(1), []), x],
    attributes,
  );
  const inputSets = [1, 3, 2n ** 63n - 1n].map((turns) => ({
    [count]: int64s([turns], []),
    [x]: some(1, 4),
  }));
  return assertAgrees(graph.serialize(...outputs), inputSets);
});

test('a scan runs along any axis and in either direction', () => {
  const graph = new OnnxGraph();
  const [start, x] = [graph.input([2]), graph.input([2, 'n'])];
  const body = new OnnxGraph({ prefix: 'body' });
  const sum = body.op('Add', [body.op('Tanh', [body.input([2])]), body.input([2])]);
  const lists = {
    scan_input_axes: [1],
    scan_input_directions: [1],
    scan_output_axes: [-1],
    scan_output_directions: [1],
  };
  const attributes = {
    body: body.asAttribute(sum, body.op('Neg', [sum])),
    num_scan_inputs: 1,
    ...lists,
  };
  const model = graph.serialize(...graph.opWithOutputs(2, 'Scan', [start, x], attributes));
  return assertAgrees(
    model,
    [1, 9].map((length) => ({ [start]: some(2), [x]: some(2, length) })),
  );
});

test('local functions call each other, and take attributes and their defaults', () => {
  const graph = new OnnxGraph();
  const x = graph.input([9]);
  const model = graph.model(
    graph.op('local.Twice', [graph.op('local.Leak', [x])], { slope: float(0.5) }),
  );
  model.opsetImport.push({ domain: 'local', version: 1n });
  const node = (opType, domain, input, output, name, refAttrName) => ({
    ...{ opType, domain, input: [input], output: [output] },
    attribute: [{ name, refAttrName, type: 1 }],
  });
  const shared = { domain: 'local', input: ['x'], output: ['y'], opsetImport: model.opsetImport };
  model.functions = [
    {
      ...shared,
      name: 'Leak',
      attributeProto: [{ name: 'by', type: 1, f: 0.25 }],
      node: [
        {
          opType: 'Constant',
          output: ['half'],
          attribute: [{ name: 'value_float', type: 1, f: 0.5 }],
        },
        { opType: 'Sub', input: ['x', 'half'], output: ['less'] },
        node('LeakyRelu', '', 'less', 'y', 'alpha', 'by'),
      ],
    },
    {
      ...shared,
      name: 'Twice',
      attribute: ['slope'],
      node: [
        node('Leak', 'local', 'x', 't', 'by', 'slope'),
        node('Leak', 'local', 't', 'y', 'by', 'slope'),
      ],
    },
  ];
  return assertAgrees(encodeModel(model), [{ [x]: some(9) }]);
});

test("the real bins of a real signal's STFT lie above the real axis", async () => {
  const [model, inputs] = oneNode('STFT', [
    floats(random, [1, 60, 1], -2, -1),
    int64s([5], []),
    undefined,
    int64s([20], []),
  ]);
  await assertAgrees(model, inputs);
  const [{ data }] = Object.values((await runModel(ours, model, inputs))[0]);
  for (let frame = 0; frame < 9; frame++)
    assert.ok(data[22 * frame + 1] > 0 && data[22 * frame + 21] > 0);
});

test('float16 weights are widened exactly', async () => {
  const graph = new OnnxGraph();
  const halves = Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits);
  const model = graph.model(
    graph.op('Cast', [graph.constant(new Uint8Array(halves.buffer), [halves.length])], { to: 1 }),
  );
  model.graph.initializer[0].dataType = 10;
  await assertAgrees(encodeModel(model), [{}], 0);
});

test('padding may crop past the end of an axis that it then lengthens', async () => {
  const [outputs] = await runModel(ours, ...oneNode('Pad', [some(2), int64s([-3, 4])]));
  assert.deepEqual([...Object.values(outputs)[0].data], [0, 0, 0]);
});

test('a loop without a turn collects nothing, of the declared type', () => {
  const graph = new OnnxGraph();
  const count = graph.input([], BigInt64Array);
  const body = new OnnxGraph({ prefix: 'body' });
  const [turn, goesOn] = [body.input([], BigInt64Array), body.input([], BoolArray)];
  const results = [
    [body.op('Identity', [goesOn]), BoolArray],
    [body.op('Identity', [turn]), BigInt64Array],
  ];
  const turns = graph.op('Loop', [count, graph.constant(BoolArray.of(1), [])], {
    body: body.asAttribute(...results),
  });
  const joined = graph.op('Concat', [turns, graph.integers([2 ** 24 + 1])], { axis: 0 });
  const inputSets = [0, 2].map((n) => ({ [count]: int64s([n], []) }));
  return assertAgrees(graph.serialize([joined, BigInt64Array]), inputSets, 0);
});

test('random operators have their distributions, and a seed repeats a session but not a run', async () => {
  const draw = async (op, attributes) => {
    const graph = new OnnxGraph();
    const y = graph.op(op, [], { shape: [20_000], seed: float(3), ...attributes });
    return (await runModel(ours, graph.serialize(y), [{}, {}])).map((outputs) => outputs[y].data);
  };
  const moment = (values, of) => values.reduce((sum, value) => sum + of(value), 0) / values.length;
  const [normal, next] = await draw('RandomNormal', { mean: float(2), scale: float(3) });
  assert.ok(Math.abs(moment(normal, (x) => x) - 2) < 0.1);
  assert.ok(Math.abs(moment(normal, (x) => (x - 2) ** 2) - 9) < 0.4);
  assert.ok(Math.abs(moment(normal, (x) => Number(Math.abs(x - 2) < 3)) - 0.683) < 0.015);
  assert.notDeepEqual(normal, next);
  assert.deepEqual((await draw('RandomNormal', { mean: float(2), scale: float(3) }))[1], next);
  const [uniform] = await draw('RandomUniform', { low: float(-1), high: float(3) });
  assert.ok(uniform.every((x) => x >= -1 && x <= 3));
  assert.ok(Math.abs(moment(uniform, (x) => Number(x < 0)) - 0.25) < 0.015);
});
