// The API of onnxruntime-xnnpack, and published files that come in npm packages.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { packagedFiles, pathOf } from '../../../common/onnx/files.js';
import { OnnxGraph } from '../../../common/onnx/graph.js';
import { feedsFor, heapTensorBytes, ours, runModel } from '../../../common/onnx/runtimes.js';
import { assertOutputsAgree, inputsFor } from '../../../common/onnx/tensors.js';
import { assertAgrees } from './oracle.js';

ours.env.wasm.numThreads = 3;
after(async () => assert.equal(await heapTensorBytes(), 0));

const { InferenceSession, Tensor } = ours;
const [detection, recognition, , silero] = packagedFiles;
const withInputShape = ({ inputs: [first, ...rest] }, shape) => ({
  inputs: [{ ...first, shape }, ...rest],
});

function twoOutputs() {
  const graph = new OnnxGraph();
  const x = graph.input(['n']);
  const positions = graph.op('Range', [
    graph.integers([0], []),
    graph.op('Size', [x]),
    graph.integers([1], []),
  ]);
  const sum = graph.op('Add', [x, graph.op('Cast', [positions], { to: 1 })]);
  return { x, sum, model: graph.serialize(sum, [positions, BigInt64Array]), positions };
}

for (const file of packagedFiles) {
  test(`${file.name} agrees with onnxruntime-web`, async () => {
    await assertAgrees(
      await pathOf(file),
      [inputsFor(file, 0), inputsFor(file, 1)],
      file.tolerance ?? 1e-3,
    );
  });
}

test('the thread count is the one that was asked for', () =>
  assert.equal(ours.env.wasm.numThreads, 3));

test('shapes and branches may change at every call', async () => {
  const widths = [
    [1, 3, 48, 64],
    [2, 3, 48, 104],
    [1, 3, 48, 64],
  ];
  await assertAgrees(
    await pathOf(recognition),
    widths.map((shape, seed) => inputsFor(withInputShape(recognition, shape), seed)),
    1e-3,
  );
  const slow = {
    ...inputsFor(withInputShape(silero, [1, 288])),
    sr: { type: 'int64', dims: [], data: BigInt64Array.of(8000n) },
  };
  await assertAgrees(await pathOf(silero), [inputsFor(silero), slow, inputsFor(silero)], 1e-3);
});

test('memory stays bounded when no shape comes twice', async () => {
  const { x, model } = twoOutputs();
  const session = await InferenceSession.create(model);
  // The constants of these programs would take 240 MB together.
  for (let length = 100_000; length < 100_300; length++)
    await session.run({ [x]: new Tensor(new Float32Array(length)) });
  assert.ok((await heapTensorBytes()) < 40 << 20);
  await session.release();
});

test('a session lets go of its file', async () => {
  setFlagsFromString('--expose-gc');
  // A function that is still under way would hold the bytes itself.
  const load = (bytes) => Promise.all([new WeakRef(bytes.buffer), InferenceSession.create(bytes)]);
  const [file, session] = await pathOf(silero).then(readFileSync).then(load);
  await session.run(feedsFor(ours, inputsFor(silero)));
  await setImmediate();
  runInNewContext('gc')();
  assert.equal(file.deref(), undefined);
  await session.release();
});

test('runs overlap, let the event loop turn, and outlive a release', async () => {
  const path = await pathOf(detection);
  const inputSets = [320, 256, 320].map((side, seed) =>
    inputsFor(withInputShape(detection, [1, 3, side, 480]), seed),
  );
  const alone = await runModel(ours, path, inputSets);
  const session = await InferenceSession.create(path);
  const feeds = inputSets.map((inputs) => feedsFor(ours, structuredClone(inputs)));
  let turns = 0;
  const timer = setInterval(() => turns++);
  const runs = Promise.all(feeds.map((each) => session.run(each)));
  for (const { x } of feeds) x.data.fill(0);
  await session.release();
  for (const [index, outputs] of (await runs).entries())
    assertOutputsAgree(outputs, alone[index], 1e-4);
  clearInterval(timer);
  assert.ok(turns > 0);
  await assert.rejects(session.run(feeds[0]), /has been released/);
});

test('metadata, fetches and tensors whose fields were assigned', async () => {
  const { x, sum, positions, model } = twoOutputs();
  const session = await InferenceSession.create(model.buffer, model.byteOffset, model.length);
  assert.deepEqual(session.inputMetadata, [
    { name: x, isTensor: true, type: 'float32', shape: ['n'] },
  ]);
  assert.deepEqual(
    session.outputMetadata.map(({ name, type }) => [name, type]),
    [
      [sum, 'float32'],
      [positions, 'int64'],
    ],
  );
  const feeds = {
    [x]: Object.assign(new Tensor(new Float32Array(1)), {
      dims: [3],
      cpuData: Float32Array.of(5, 5, 5),
    }),
  };
  const fetched = await session.run(feeds, [positions]);
  assert.deepEqual(Object.keys(fetched), [positions]);
  assert.ok(fetched[positions] instanceof Tensor);
  assert.deepEqual([...fetched[positions].data], [0n, 1n, 2n]);
  const target = new Tensor(new Float32Array(3));
  assert.equal((await session.run(feeds, { [sum]: target }))[sum], target);
  assert.deepEqual([...target.data], [5, 6, 7]);
  await assert.rejects(
    session.run(feeds, { [sum]: new Tensor(new Float32Array(2)) }),
    /must be float32 of \[3\]/,
  );
  await session.release();
});

test('a GPU provider falls through to the next, or is an error', async (t) => {
  const { model } = twoOutputs();
  const warn = t.mock.method(console, 'warn', () => {});
  await runModel(ours, model, [], { executionProviders: ['webgpu', { name: 'cpu' }] });
  assert.match(warn.mock.calls[0].arguments[0], /"webgpu".*not available/);
  await assert.rejects(
    InferenceSession.create(model, { executionProviders: ['webgpu'] }),
    /no available backend.*webgpu/,
  );
});
