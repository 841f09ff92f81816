// Decoders, token by token, beside onnxruntime-web.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decoderToOnnx } from '../../../common/onnx/decoder.js';
import { Generation } from '../../../common/onnx/generation.js';
import { BoolArray, float, OnnxGraph } from '../../../common/onnx/graph.js';
import {
  heapTensorBytes,
  onnxRuntimeWeb,
  ourRuntime,
  ours,
  runModel,
  takeHeapPeak,
} from '../../../common/onnx/runtimes.js';
import { assertOutputsAgree } from '../../../common/onnx/tensors.js';
import { Random } from '../support/random.js';
import { assertAgrees, flag, floats, int64s, weights } from './oracle.js';

const web = onnxRuntimeWeb();
const small = { layers: 4, heads: 6, keyHeads: 2, depth: 16, inner: 40, words: 50 };
const forms = {
  plain: [small, {}],
  'a derived scale': [{ ...small, derivesScale: true }, {}],
  merged: [small, { isMerged: true }],
  GroupQueryAttention: [small, { attention: 'GroupQueryAttention' }],
  MultiHeadAttention: [{ ...small, keyHeads: 6 }, { attention: 'MultiHeadAttention' }],
};

async function sessionFor(t, ort, file) {
  const session = await ort.InferenceSession.create(file, { logSeverityLevel: 4 });
  t.after(() => session.release());
  return session;
}

/** Returns a function that starts a generation on each runtime. */
async function onBoth(t, file) {
  const sessions = [await sessionFor(t, ours, file), await sessionFor(t, web, file)];
  return (batch) => [ours, web].map((ort, at) => new Generation(ort, sessions[at], batch));
}

const assertSame = (actual, expected) => assertOutputsAgree(actual, expected, 1e-4);

async function feedBoth(pair, random, count = 1) {
  const tokens = random.list(count * pair[0].batch, () => random.int(0, small.words - 1));
  assertSame([await pair[0].feed(tokens)], [await pair[1].feed(tokens)]);
}

/** How often the work calls this method of the runtime. */
async function callsOf(t, method, work) {
  const { mock } = t.mock.method(await ourRuntime(), method);
  await work();
  const count = mock.callCount();
  mock.restore();
  return count;
}

/** The text of the plans that the work runs. */
async function plansOf(t, work) {
  const runtime = await ourRuntime();
  const { mock } = t.mock.method(console, 'log', () => {});
  runtime.setPlanPrinting(true);
  await work().finally(() => runtime.setPlanPrinting(false));
  const text = mock.calls.map((call) => call.arguments).join('\n');
  mock.restore();
  return text;
}

for (const [form, [sizes, options]] of Object.entries(forms)) {
  const file = decoderToOnnx(sizes, options);

  test(`${form}: generations that fork and interleave agree, and so does every older cache`, async (t) => {
    const random = new Random(7);
    const start = await onBoth(t, file);
    const [pairs, caches] = [[], []];
    for (const batch of [1, 2, 1]) {
      pairs.push(start(batch));
      await feedBoth(pairs.at(-1), random, random.int(1, 9));
    }
    for (let turn = 0; turn < 30; turn++) {
      const pair = random.pick(pairs);
      for (let steps = random.int(1, 6); steps > 0; steps--) {
        await feedBoth(pair, random, pair[0].batch === 1 && random.chance(0.1) ? 2 : 1);
        caches.push(pair.map(({ cache }) => cache));
        if (random.chance(0.1)) pairs.push(pair.map((each) => each.fork()));
      }
      if (random.chance(0.3)) assertSame(...random.pick(caches));
    }
    for (const pair of caches) assertSame(...pair);
  });

  test(`${form}: a token lowers as much for 16 layers as for 4, and uploads no cache`, async (t) => {
    const costs = [];
    for (const layers of [4, 16]) {
      const session = await sessionFor(t, ours, decoderToOnnx({ ...sizes, layers }, options));
      const generation = new Generation(ours, session);
      for (const tokens of [[1, 2, 3], [4], [5], [6], [7], [8]]) await generation.feed(tokens);
      const token = () => generation.feed([9]);
      costs.push([await callsOf(t, 'check', token), await callsOf(t, 'create', token)]);
    }
    assert.ok(costs[0][0] > 0);
    assert.deepEqual(costs[1], costs[0]);
  });

  test(`${form}: a token neither copies its cache nor takes memory for it`, async (t) => {
    const generation = new Generation(ours, await sessionFor(t, ours, file));
    await generation.feed(Array(300).fill(1));
    for (let token = 0; token < 6; token++) await generation.feed([token]);
    const before = await heapTensorBytes();
    const plans = await plansOf(t, () => generation.feed([7]));
    const lengthy = new Set(plans.match(/\w+(?= .*\[[\d,]*307,[\d,]*16\])/g));
    assert.deepEqual([...lengthy], ['append']);
    const cacheBytes = generation.cache.reduce((sum, { size }) => sum + 4 * size, 0);
    await takeHeapPeak();
    await generation.feed([8]);
    assert.ok((await takeHeapPeak()) - before < cacheBytes / 4);
  });
}

const plain = decoderToOnnx(small);

test('runs that overlap on one cache each get their own', async (t) => {
  const random = new Random(8);
  const pair = (await onBoth(t, plain))();
  for (const count of [3, 1, 1, 1]) await feedBoth(pair, random, count);
  const forks = [1, 2, 3].map(() => pair.map((each) => each.fork()));
  await Promise.all(forks.map(([own], token) => own.feed([token])));
  for (const [token, [own, theirs]] of forks.entries()) {
    await theirs.feed([token]);
    assertSame(own.cache, theirs.cache);
  }
  assertSame(pair[0].cache, pair[1].cache);
});

test('a cache can be edited, replaced, cloned, disposed and read after the release', async () => {
  const before = await heapTensorBytes();
  const sessions = await Promise.all([ours, web].map((ort) => ort.InferenceSession.create(plain)));
  const pair = [ours, web].map((ort, at) => new Generation(ort, sessions[at]));
  const random = new Random(9);
  await feedBoth(pair, random, 3);
  for (const { cache } of pair) {
    cache[0].data.fill(0.5);
    cache[1].cpuData = new Float32Array(cache[1].size).fill(-1);
  }
  await feedBoth(pair, random);
  const [own, theirs] = pair.map(({ cache }) => cache);
  assert.deepEqual(structuredClone(own[2]).cpuData, own[2].data);
  own[3].dispose();
  await assert.rejects(pair[0].feed([1]), /disposed/);
  for (const session of sessions) await session.release();
  assert.equal(await heapTensorBytes(), before);
  assertSame(own.slice(4), theirs.slice(4));
});

test('the heap is flat over a hundred generations', async (t) => {
  const session = await sessionFor(t, ours, plain);
  const sizes = [];
  for (let count = 0; count < 100; count++) {
    const generation = new Generation(ours, session);
    await generation.feed([1, 2, count % 50]);
    for (let token = 0; token < 10; token++) await generation.feed([token]);
    sizes.push(await heapTensorBytes());
  }
  assert.equal(sizes.at(-1), sizes[5]);
});

test('a bad token fails its run alone', async (t) => {
  const graph = new OnnxGraph();
  const random = new Random(10);
  const [index, ...past] = [
    graph.input([1], BigInt64Array),
    graph.input([1, 1, 'n', 4]),
    graph.input([1, 1, 'n', 4]),
  ];
  let x = graph.op('Gather', [weights(graph, random, [5, 1, 1, 4]), index]);
  for (let layer = 0; layer < 8; layer++) x = graph.op('Tanh', [x]);
  const file = graph.serialize(...past.map((each) => graph.op('Concat', [each, x], { axis: 2 })));
  const session = await sessionFor(t, ours, file);
  let cache = past.map(() => new ours.Tensor('float32', [], [1, 1, 0, 4]));
  const feed = async (token) => {
    const feeds = {
      [index]: new ours.Tensor('int64', [token]),
      [past[0]]: cache[0],
      [past[1]]: cache[1],
    };
    cache = Object.values(await session.run(feeds));
  };
  for (const token of [0, 1, 2, 3]) await feed(token);
  await assert.rejects(feed(5), /Gather/);
  await feed(0);
  assert.deepEqual(cache[0].data.slice(16), cache[1].data.slice(0, 4));
});

test('layers that differ in one attribute or constant share no program', async () => {
  const random = new Random(11);
  const graph = new OnnxGraph();
  const inputs = [graph.input([1, 2, 1, 8]), graph.input([1, 2, 'n', 8])];
  let [x, past] = inputs;
  for (const [alpha, factor] of [
    [0.1, 2],
    [0.1, 2],
    [0.7, 2],
    [0.1, 3],
    [0.1, 2],
  ]) {
    for (let step = 0; step < 8; step++)
      x = graph.op('Sin', [graph.op('Add', [x, graph.scalar(1)])]);
    const bent = graph.op('LeakyRelu', [graph.op('Mul', [past, x])], { alpha: float(alpha) });
    x = graph.op('ReduceMean', [
      graph.op('Mul', [bent, graph.scalar(factor)]),
      graph.integers([2]),
    ]);
  }
  const feeds = (length) => ({
    [inputs[0]]: floats(random, [1, 2, 1, 8]),
    [past]: floats(random, [1, 2, length, 8]),
  });
  await assertAgrees(graph.serialize(x), [2, 3, 4, 5, 1, 9].map(feeds));
});

test('products with repeated matrices agree', async () => {
  const random = new Random(12);
  for (let draw = 0; draw < 150; draw++) {
    const graph = new OnnxGraph();
    const [batch, own, count, rows, keys, depth] = random.list(6, () => random.int(1, 3));
    const source = [batch, own, keys, depth];
    const axis = random.int(1, 3);
    const shape = source.toSpliced(axis, 0, count);
    const input = graph.input(source);
    const wide = graph.op('Expand', [
      graph.op('Unsqueeze', [input, graph.integers([axis])]),
      graph.integers(shape),
    ]);
    const dims = [
      batch,
      own * count,
      ...random.pick([
        [keys, depth],
        [depth, keys],
      ]),
    ];
    let right = graph.op('Reshape', [wide, graph.integers(dims)]);
    for (let step = random.int(0, 3); step > 0; step--) {
      const kind = random.pick(['Sub', 'Transpose', 'Transpose', 'Reshape']);
      if (kind !== 'Sub') dims.push(...dims.splice(2).reverse());
      if (kind === 'Sub') right = graph.op(kind, [graph.scalar(0.3), right]);
      else if (kind === 'Reshape') right = graph.op(kind, [right, graph.integers(dims)]);
      else right = graph.op(kind, [right], { perm: [0, 1, 3, 2] });
    }
    const leftShape = [random.pick([1, batch]), dims[1], rows, dims[2]];
    const left = graph.input(leftShape);
    const feeds = { [input]: floats(random, source), [left]: floats(random, leftShape) };
    await assertAgrees(graph.serialize(graph.op('MatMul', [left, right])), [feeds]);
  }
});

test("a branch's product in 8 bits may read a quantiser outside it", async (t) => {
  const random = new Random(16);
  const graph = new OnnxGraph();
  const [x, condition] = [graph.input([3, 64]), graph.input([], BoolArray)];
  const [bytes, scale, zero] = graph.opWithOutputs(3, 'DynamicQuantizeLinear', [
    graph.op('Neg', [x]),
  ]);
  const branch = (prefix) => {
    const inner = new OnnxGraph({ prefix });
    const values = Int8Array.from({ length: 64 * 32 }, () => random.int(-127, 127));
    const sums = inner.op('MatMulInteger', [bytes, graph.constant(values, [64, 32]), zero]);
    const scales = inner.op('Mul', [scale, graph.scalar(0.01)]);
    return inner.asAttribute(inner.op('Mul', [inner.op('Cast', [sums], { to: 1 }), scales]));
  };
  const file = graph.serialize(
    graph.op('If', [condition], { then_branch: branch('a'), else_branch: branch('b') }),
  );
  const inputs = [true, false].map((value) => ({
    [x]: floats(random, [3, 64]),
    [condition]: flag(value),
  }));
  assert.match(await plansOf(t, () => assertAgrees(file, inputs, 0.02)), /quantized_matmul/);
});

const int32s = (values, dims) => ({ type: 'int32', dims, data: Int32Array.from(values) });

/** One node, whose inputs are all fed. */
function oneNode(name, outputCount, tensors, attributes) {
  const graph = new OnnxGraph();
  const names = tensors.map((each) => each && graph.input(each.dims, each.data.constructor));
  const outputs = graph.opWithOutputs(outputCount, `com.microsoft.${name}`, names, attributes);
  const feeds = Object.fromEntries(
    names.flatMap((name, at) => (name ? [[name, tensors[at]]] : [])),
  );
  return [graph.serialize(...outputs), [feeds]];
}

test('GroupQueryAttention agrees', async (t) => {
  const random = new Random(13);
  for (let draw = 0; draw < 120; draw++) {
    const [keyHeads, group, depth] = [random.int(1, 2), random.int(1, 3), random.pick([16, 32])];
    const [past, count] = [random.pick([0, 1, 5]), random.pick([1, 1, 4])];
    const batch = past > 0 && count > 1 ? 1 : random.int(1, 3);
    const [total, heads] = [past + count, keyHeads * group];
    const lasts = random.list(batch, () =>
      past > 1 && batch > 1 ? random.int(1, past) : total - 1,
    );
    const room = past + random.pick([0, 0, 6]);
    const part = (n) => floats(random, [batch, count, n * depth]);
    const attributes = { num_heads: heads, kv_num_heads: keyHeads };
    if (random.chance(0.3)) attributes.local_window_size = random.int(1, 4);
    if (random.chance(0.3)) attributes.softcap = float(1.5);
    if (random.chance(0.3)) attributes.scale = float(0.4);
    if (random.chance())
      Object.assign(attributes, { do_rotary: 1, rotary_interleaved: random.int(0, 1) });
    const half = random.pick([8, depth / 2]);
    const tensors = [
      ...(random.chance()
        ? [heads, keyHeads, keyHeads].map(part)
        : [part(heads + 2 * keyHeads), undefined, undefined]),
      ...random.list(2, () => floats(random, [batch, keyHeads, room, depth])),
      int32s(lasts, [batch]),
      int32s([total], []),
      ...random.list(2, () => attributes.do_rotary && floats(random, [20, half])),
      undefined,
      random.chance(0.3)
        ? floats(random, [random.pick([1, batch]), random.pick([1, heads]), count, total])
        : undefined,
    ];
    await assertAgrees(...oneNode('GroupQueryAttention', 3, tensors, attributes)).catch((error) => {
      t.diagnostic(
        JSON.stringify({ draw, attributes, lasts, dims: tensors.map((each) => each?.dims) }),
      );
      throw error;
    });
  }
});

test('GroupQueryAttention refuses lengths that its cache lacks', async () => {
  const random = new Random(14);
  const parts = [
    [1, 1, 8],
    [1, 1, 8],
    [1, 1, 8],
    [1, 1, 2, 8],
    [1, 1, 2, 8],
  ].map((dims) => floats(random, dims));
  for (const last of [-1, 3]) {
    const tensors = [...parts, int32s([last], [1]), int32s([4], [])];
    const model = oneNode('GroupQueryAttention', 3, tensors, { num_heads: 1, kv_num_heads: 1 });
    await assert.rejects(runModel(ours, ...model), /do not suit a cache of 2/);
  }
});

test("com.microsoft's RotaryEmbedding agrees", async () => {
  const random = new Random(15);
  for (let draw = 0; draw < 60; draw++) {
    const [batch, heads, count] = random.list(3, () => random.int(1, 3));
    const half = random.pick([2, 4]);
    const attributes = { interleaved: random.int(0, 1) };
    if (half < 4) Object.assign(attributes, { num_heads: heads, rotary_embedding_dim: 2 * half });
    const tensors = [
      floats(
        random,
        random.pick([
          [batch, count, heads * 8],
          [batch, heads, count, 8],
        ]),
      ),
      random.chance()
        ? int64s([random.int(0, 5)])
        : int64s(
            random.list(batch * count, () => random.int(0, 9)),
            [batch, count],
          ),
      ...random.list(2, () => floats(random, [10, half])),
    ];
    await assertAgrees(...oneNode('RotaryEmbedding', 1, tensors, attributes));
  }
});
