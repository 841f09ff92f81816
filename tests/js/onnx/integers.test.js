// The kernels hold every integer as an int32, and many ops have a float32 form that would lose digits.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { heapTensorBytes, ours, runModel } from '../../../common/onnx/runtimes.js';
import { Random, sizeOf } from '../support/random.js';
import { arrays, assertAgrees, int64s, oneNode, onOracle } from './oracle.js';

after(async () => assert.equal(await heapTensorBytes(), 0));

const random = new Random(2);
const tensor = (type, values, dims = [values.length]) =>
  type === 'int64' ? int64s(values, dims) : { type, dims, data: arrays[type].from(values) };

/** Wide values have more digits than a float32, and lie so near each other that it would tie them. */
function drawsOf(type) {
  const bytes = { uint8: [0, 255], int8: [-128, 127] }[type];
  const of = (draw) => (dims) => tensor(type, random.list(sizeOf(dims), draw), dims);
  const wide = () => random.pick([-1, 1]) * (2 ** 26 + random.int(0, 7));
  return {
    wide: of(bytes ? () => random.int(...bytes) : wide),
    small: of(() => random.int(1, 3) * (type === 'uint8' ? 1 : random.pick([-1, 1]))),
  };
}

const dims = [3, 4];
const each = (names, draw, output) => names.split(' ').map((op) => [op, draw, output]);
const places = () =>
  int64s(
    random.list(12, () => random.int(0, 2)),
    dims,
  );

/** An op, a function that draws its inputs and attributes, and its outputs' types if they differ. */
const cases = [
  ...each('Abs Neg Sign Relu BitwiseNot Trilu', ({ wide }) => [[wide(dims)]]),
  ...each('Add Sub Min Max BitwiseAnd BitwiseOr BitwiseXor', ({ wide }) => [
    [wide(dims), wide([4])],
  ]),
  ...each('Mul Div Mod', ({ wide, small }) => [[wide(dims), small([4])]]),
  ...each('Equal Less GreaterOrEqual', ({ wide }) => [[wide(dims), wide([4])]], ['bool']),
  ...each('ReduceSum ReduceMean ReduceMax ReduceMin ReduceL1', ({ wide }) => [
    [wide(dims), int64s([1])],
  ]),
  ...each('ArgMax ArgMin', ({ wide }) => [[wide(dims)], { axis: 1 }], ['int64']),
  [
    'TopK',
    ({ wide }) => [[wide(dims), int64s([3])], { largest: random.int(0, 1) }],
    [null, 'int64'],
  ],
  ['CumSum', ({ wide }) => [[wide(dims), int64s([1], [])]]],
  ['Clip', ({ wide }) => [[wide(dims), wide([]), wide([])]]],
  ['Pad', ({ wide }) => [[wide(dims), int64s([1, 0, -1, 2]), wide([])]]],
  ['MatMul', ({ wide, small }) => [[wide(dims), small([4, 2])]]],
  ['Einsum', ({ wide, small }) => [[wide(dims), small([4])], { equation: 'ij,j->i' }]],
  ['MaxPool', ({ wide }) => [[wide([1, 2, 4, 4])], { kernel_shape: [2, 2], pads: [1, 1, 1, 1] }]],
  ['Resize', ({ wide }) => [[wide([1, 2, 3, 4]), undefined, undefined, int64s([1, 2, 6, 8])]]],
  ['Where', ({ wide }) => [[tensor('bool', [1, 0, 0, 1]), wide(dims), wide([])]]],
  ['Unique', ({ wide }) => [[wide([12])]]],
  ...['add', 'max', 'min'].map((reduction) => [
    'ScatterElements',
    ({ wide }) => [[wide(dims), places(), wide(dims)], { reduction }],
  ]),
];

for (const [index, [op, draw, outputTypes = [null]]] of cases.entries()) {
  test(`${op}, case ${index}, is exact in each type that onnxruntime-web has it for`, async () => {
    let compared = 0;
    for (let turn = 0; turn < 16; turn++) {
      const type = ['int32', 'int64', 'int8', 'uint8'][turn % 4];
      const [inputs, attributes = {}] = draw(drawsOf(type));
      const node = oneNode(op, inputs, attributes, {
        outputs: outputTypes.map((given) => given ?? type),
      });
      const expected = await onOracle(...node).catch((error) =>
        assert.match(error.message, /Could not find an implementation|Type Error/),
      );
      if (expected === undefined) continue;
      const valuesOf = ([outputs]) => Object.values(outputs).map(({ data }) => [...data]);
      assert.deepEqual(valuesOf(await runModel(ours, ...node)), valuesOf(expected), type);
      compared++;
    }
    assert.ok(compared > 0);
  });
}

test('an int64 that does not fit is refused, and never wrapped', async () => {
  const run = (op, ...args) => runModel(ours, ...oneNode(op, ...args));
  const wide = { outputs: ['int64'] };
  const refusal = /does not fit 32 bits/;
  await assert.rejects(run('Identity', [int64s([1, 2 ** 32 + 1])], {}, wide), refusal);
  await assert.rejects(run('Cast', [int64s([2 ** 40])], { to: 1 }), refusal);
  await assert.rejects(run('Cast', [tensor('float32', [3e9])], { to: 7 }, wide), refusal);
  await assert.rejects(run('Div', [int64s([2 ** 40]), int64s([2 ** 20])], {}, wide), refusal);
  for (const op of ['Add', 'Mul', 'Pow', 'MatMul']) {
    await assert.rejects(run(op, [int64s([2 ** 30]), int64s([2 ** 30])], {}, wide), refusal);
  }
  for (const op of ['ReduceSum', 'ReduceProd'])
    await assert.rejects(run(op, [int64s([2 ** 30, 2 ** 30])], {}, wide), refusal);
  for (const op of ['Neg', 'Abs'])
    await assert.rejects(run(op, [int64s([-(2 ** 31)])], {}, wide), refusal);
  await assert.rejects(run('Div', [int64s([-(2 ** 31)]), int64s([-1])], {}, wide), refusal);
  await assert.rejects(run('ReduceL2', [int64s(Array(9).fill(2 ** 30))], {}, wide), refusal);
  const scattered = [int64s([2 ** 30]), int64s([0]), int64s([2 ** 30])];
  await assert.rejects(run('ScatterElements', scattered, { reduction: 'add' }, wide), refusal);
  await assertAgrees(...oneNode('Min', [int64s([2 ** 40, 3]), int64s([5, 5])], {}, wide));
  await assertAgrees(
    ...oneNode('Less', [int64s([2 ** 40, -(2 ** 40)]), int64s([5, 5])], {}, { outputs: ['bool'] }),
  );
});

test('integer arithmetic keeps every digit, and stays within its type', async () => {
  const valuesOf = async (op, inputs, attributes = {}) => {
    const node = oneNode(op, inputs, attributes, { outputs: [inputs[0].type] });
    return Array.from(Object.values((await runModel(ours, ...node))[0])[0].data, Number);
  };
  for (let turn = 0; turn < 40; turn++) {
    const type = random.pick(['int32', 'int64']);
    const draw = (most) => Array.from({ length: 7 }, () => Math.round(random.float(-most, most)));
    const [a, b] = [draw(2 ** random.int(3, 31) - 1), draw(9).map((n) => n || 1)];
    const total = a.reduce((sum, n) => sum + n);
    assert.deepEqual(await valuesOf('ReduceMean', [tensor(type, a)]), [Math.trunc(total / 7) + 0]);
    const pair = [tensor(type, a), tensor(type, b)];
    const remainders = a.map((n, at) => (n % b[at]) + 0);
    assert.deepEqual(await valuesOf('Mod', pair, { fmod: 1 }), remainders);
  }
  const powers = [tensor('int32', [3, -7, 10, 2]), tensor('float32', [19, 11, 0.5, -1])];
  assert.deepEqual(await valuesOf('Pow', powers), [3 ** 19, (-7) ** 11, 3, 0]);
  const bytes = [tensor('uint8', [200, 1]), int64s([0]), tensor('uint8', [100])];
  assert.deepEqual(await valuesOf('ScatterElements', bytes, { reduction: 'add' }), [44, 1]);
  for (const fmod of [0, 1])
    await assert.rejects(valuesOf('Mod', [int64s([1]), int64s([0])], { fmod }), /divided by zero/);

  const edge = [0, 0, 255, 255];
  const [bytesOut, floatsOut] = await Promise.all(
    ['uint8', 'float32'].map((type) =>
      valuesOf('Resize', [tensor(type, edge), undefined, undefined, int64s([9])], {
        mode: 'cubic',
      }),
    ),
  );
  assert.ok(Math.max(...floatsOut) > 256);
  assert.deepEqual(bytesOut, [...Uint8ClampedArray.from(floatsOut)]);
});
