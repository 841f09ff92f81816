import assert from 'node:assert/strict';
import { cpSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { OnnxGraph } from '../../../common/onnx/graph.js';
import { checkout, execute, runNode } from '../support/node-process.js';
import { app, inApp, readmeBlocks, tf } from './app.js';

const withThreads = (count) => ({ env: { TFJS_XNNPACK_THREADS: String(count) } });

/** Runs the given source as a file of the app. */
function runFile(name, source, program = [name]) {
  writeFileSync(join(app, name), source);
  return execute(process.execPath, program, { cwd: app });
}

for (const threads of [1, 3]) {
  test(`an op works on the line after require, on ${threads} thread(s)`, async () => {
    const scenario = (tf) => [
      tf.sum(tf.matMul(tf.ones([200, 200]), tf.ones([200, 200]))).arraySync(),
      tf.getBackend(),
      /simd/.test(tf.backend().variant),
      require('tfjs-backend-xnnpack').getThreadsCount(),
    ];
    const { result } = await inApp(scenario, [], withThreads(threads));
    assert.deepEqual(result, [200 ** 3, 'tensorflow', true, threads]);
  });
}

test('import gives every name that require gives, of one backend', async () => {
  const source = `import { createRequire } from 'node:module';
    import whole, * as tf from '@tensorflow/tfjs-node';
    const required = createRequire(import.meta.url)('@tensorflow/tfjs-node');
    const missing = Object.keys(required).filter((name) => tf[name] !== required[name]);
    console.log(JSON.stringify([tf.add(1, 2).arraySync(), missing, whole === required]));`;
  const { stdout, stderr } = await runFile('imports.mjs', source);
  assert.deepEqual([JSON.parse(stdout), stderr], [[3, [], true], '']);
  for (const name of ['layers', 'data', 'loadGraphModel', 'train', 'image'])
    assert.ok(tf[name], name);
  assert.equal(tf.version['tfjs-node'], tf.version.tfjs);
});

test("jit replays, from this package and from the backend's own", async () => {
  const scenario = (tf) =>
    [tf, require('tfjs-backend-xnnpack')].map(({ jit, whyNotReplayed }) => {
      const model = tf.sequential({ layers: [tf.layers.reLU({ inputShape: [2] })] });
      jit(model);
      const outputs = [1, 2, 3].map((n) => model.predict(tf.tensor([[n, -n]])).arraySync());
      return [outputs.flat(2), whyNotReplayed(model), tf.getBackend()];
    });
  const replayed = [[1, 0, 2, 0, 3, 0], null, 'tensorflow'];
  assert.deepEqual((await inApp(scenario)).result, [replayed, replayed]);
});

test("the backend's own gradients serve it under this name", async () => {
  const scenario = (tf) =>
    tf
      .grad((x) => tf.mirrorPad(x, [[2, 1]], 'reflect'))(tf.ones([3]))
      .arraySync();
  assert.deepEqual((await inApp(scenario)).result, [1, 3, 2]);
});

test('an ONNX model runs on this backend, and starts no other', async () => {
  async function scenario(tf, bytes) {
    const model = await require('tfjs-backend-xnnpack/onnx').loadOnnxModel(Uint8Array.from(bytes));
    return [model.predict(tf.ones([2])).arraySync(), Object.keys(tf.engine().registry)];
  }
  const graph = new OnnxGraph();
  const bytes = [...graph.serialize(graph.op('Neg', [graph.input([2])]))];
  assert.deepEqual((await inApp(scenario, [bytes])).result, [[-1, -1], ['tensorflow']]);
});

test('a model reaches int8', async () => {
  function scenario(tf) {
    const dense = tf.layers.dense({ name: 'dense', units: 64, inputShape: [64] });
    const model = tf.jit(tf.sequential({ layers: [dense] }), { precision: 'int8' });
    for (let seed = 1; seed < 8; seed++) {
      model.predict(tf.randomNormal([2, 64], 0, 1, 'float32', seed)).dataSync();
    }
    return tf.int8Report(model).inInt8;
  }
  assert.deepEqual((await inApp(scenario)).result, ['dense/kernel']);
});

const onLinux = { skip: process.platform !== 'linux' && 'it reads /proc' };

test('workers join a program that never returns to the event loop', onLinux, async () => {
  function scenario(tf) {
    const { readFileSync, readdirSync } = require('node:fs');
    const stat = (task) =>
      readFileSync(`/proc/self/task/${task}/stat`, 'utf8').split(') ')[1].split(' ');
    const ticksOf = (task) => Number(stat(task)[11]);
    const startOf = (task) => Number(stat(task)[19]);
    // The pool's worker is the youngest thread. Booting takes it some 5 ticks of CPU time.
    const [worker] = readdirSync('/proc/self/task').sort((a, b) => startOf(b) - startOf(a));
    const x = tf.ones([512, 512]);
    const deadline = Date.now() + 60_000;
    let wrong = 0;
    while (ticksOf(worker) < 40 && Date.now() < deadline) {
      wrong += tf.tidy(() => tf.matMul(x, x).dataSync()).some((value) => value !== 512);
    }
    return { wrong, joined: ticksOf(worker) >= 40 };
  }
  assert.deepEqual((await inApp(scenario, [], withThreads(2))).result, { wrong: 0, joined: true });
});

test('runs on one thread where workers are forbidden', async () => {
  const stable = process.allowedNodeEnvironmentFlags.has('--permission');
  const flags = [stable ? '--permission' : '--experimental-permission', `--allow-fs-read=${app}`];
  const scenario = (tf) => [
    tf.add(1, 2).arraySync(),
    require('tfjs-backend-xnnpack').getThreadsCount(),
  ];
  assert.deepEqual((await inApp(scenario, [], { flags, ...withThreads(2) })).result, [3, 1]);
});

test('a failed start throws its cause from require', async () => {
  await assert.rejects(
    inApp(() => 0, [], withThreads('many')),
    /could not start: TFJS_XNNPACK_THREADS must be/,
  );
});

test("setBackend('tensorflow') works after another backend, and after a reset", async () => {
  async function scenario(tf) {
    const x = tf.tensor([1, 2]);
    const sums = [];
    for (const name of ['tensorflow', 'cpu', 'wasm', 'tensorflow']) {
      sums.push((await tf.setBackend(name)) && tf.sum(x).arraySync());
    }
    tf.engine().reset();
    return [sums, tf.add(1, 2).arraySync(), tf.getBackend()];
  }
  assert.deepEqual((await inApp(scenario)).result, [[3, 3, 3, 3], 3, 'tensorflow']);
});

test('works under jest, where it adds no global', async () => {
  function file() {
    const tf = require('@tensorflow/tfjs-node');
    test('pictures and models', async () => {
      for (const encode of [tf.node.encodeJpeg, tf.node.encodePng]) {
        const bytes = await encode(tf.fill([8, 8, 3], 128, 'int32'));
        expect(tf.node.decodeImage(bytes).mean().arraySync()).toBe(128);
      }
      await tf
        .sequential({ layers: [tf.layers.dense({ units: 2, inputShape: [3] })] })
        .save('file://jest');
      const model = await tf.loadLayersModel('file://jest/model.json');
      expect(model.predict(tf.zeros([1, 3])).arraySync()).toEqual([[0, 0]]);
      expect(globalThis.ImageData).toBeUndefined();
    });
  }
  const jest = join(checkout, 'node_modules/jest/bin/jest.js');
  const config = JSON.stringify({ transform: {}, cacheDirectory: join(app, 'cache') });
  const { stderr } = await runFile('app.test.js', `(${file})()`, [jest, '--config', config]);
  assert.match(stderr, /1 passed/);
});

async function fit(tf, { terminal, dataset, verbose }) {
  const printed = { lines: [], bar: '' };
  const { log } = console;
  console.log = (line) => printed.lines.push(line);
  Object.assign(process.stderr, {
    isTTY: terminal,
    columns: 80,
    write: (text) => (printed.bar += text),
  });
  const model = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [2] })] });
  model.compile({ optimizer: 'sgd', loss: 'meanSquaredError' });
  const [xs, ys] = [tf.ones([12, 2]), tf.ones([12, 1])];
  if (dataset)
    await model.fitDataset(
      tf.data.generator(() => [{ xs: xs.clone(), ys: ys.clone() }].values()),
      { epochs: 2 },
    );
  else await model.fit(xs, ys, { epochs: 2, batchSize: 4, verbose, validationData: [xs, ys] });
  console.log = log;
  return printed;
}

test('fit reports each epoch, and draws a bar on a terminal only', async () => {
  const fitWith = async (options) => (await inApp(fit, [options])).result;
  const { lines, bar } = await fitWith({ terminal: true });
  assert.deepEqual([lines.length, lines[0], lines[2]], [4, 'Epoch 1 / 2', 'Epoch 2 / 2']);
  assert.match(lines[3], /^\d+ms \d+us\/step - loss=\d[\d.e-]+ val_loss=\d[\d.e-]+$/);
  assert.match(bar, /eta=\d+\.\d ={9}>-{20} loss=\d/);
  assert.match((await fitWith({ terminal: true, dataset: true })).bar, /batch 1 loss=\d/);
  const piped = await fitWith({ terminal: false });
  assert.deepEqual([piped.lines.length, piped.bar], [4, '']);
  assert.deepEqual(await fitWith({ terminal: true, verbose: 0 }), { lines: [], bar: '' });
});

test('what needs native TensorFlow says what to do instead', () => {
  for (const name of ['loadSavedModel', 'getMetaGraphsFromSavedModel']) {
    assert.throws(() => tf.node[name]('model'), /tensorflowjs_converter.*tf\.loadGraphModel/);
  }
  for (const name of ['tensorBoard', 'summaryFileWriter']) {
    assert.throws(() => tf.node[name]('logs'), /onEpochEnd/);
  }
});

test('a strict TypeScript app compiles and runs, as ESM and as CommonJS', async () => {
  const source = `import * as tf from '@tensorflow/tfjs-node';
    const image: tf.Tensor3D = tf.zeros([1, 2, 3], 'int32');
    const rows: tf.data.Dataset<tf.TensorContainer> = tf.data.csv('file://rows.csv');
    const handler = tf.io.fileSystem('model');
    tf.node.encodePng(image).then((png: Uint8Array) => {
      // @ts-expect-error The channels are a number.
      const wrong = () => tf.node.decodePng(png, 'rgb');
      console.log(JSON.stringify([tf.node.decodePng(png).shape, typeof handler.load]));
    });`;
  const files = ['typed.mts', 'typed.cts'];
  for (const file of files) writeFileSync(join(app, file), source);
  const tsc = join(checkout, 'node_modules/typescript/bin/tsc');
  const options = ['--strict', '--skipLibCheck', '--module', 'node16'];
  await execute(process.execPath, [tsc, ...options, ...files], { cwd: app });
  for (const file of ['typed.mjs', 'typed.cjs']) {
    assert.deepEqual((await runNode([file], { cwd: app })).result, [[1, 2, 3], 'function']);
  }
});

test("the README's program runs", async () => {
  mkdirSync(join(app, 'model'));
  const layers = [tf.layers.globalAveragePooling2d({ inputShape: [224, 224, 3] })];
  await tf.sequential({ layers }).save(`file://${app}/model`);
  cpSync(join(checkout, 'docs/showcase.jpg'), join(app, 'photo.jpg'));
  const { stdout } = await runFile('readme.js', readmeBlocks('js')[0]);
  assert.match(stdout, /Tensor\s+\[\[0\.\d+, 0\.\d+, 0\.\d+\],\]/);
});

test('the tarball has its licence', () => {
  assert.ok(existsSync(join(app, 'node_modules/@tensorflow/tfjs-node/LICENSE')));
});
