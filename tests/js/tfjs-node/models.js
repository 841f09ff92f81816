import assert from 'node:assert/strict';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { fromJson, toBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { newestNodeProgram } from '../../../scripts/lib/engines.js';
import { execute } from '../support/node-process.js';
import { app, inApp, tf } from './app.js';

const newFolder = () => fs.mkdtempSync(join(app, 'model-'));
const filesOf = (folder) => fs.readdirSync(folder).sort();

/** Multiplies the sum of four inputs by `factor`. */
function scaler(factor) {
  const weights = [tf.fill([4, 1], factor)];
  return tf.sequential({
    layers: [tf.layers.dense({ units: 1, inputShape: [4], useBias: false, weights })],
  });
}

const factorOf = (model) => model.predict(tf.ones([1, 4])).dataSync()[0] / 4;
const factorAt = async (source) => factorOf(await tf.loadLayersModel(source));

test('a layers model is saved and loaded by any kind of path', async (t) => {
  const cwd = process.cwd();
  t.after(() => process.chdir(cwd));
  process.chdir(newFolder());
  fs.mkdirSync('a%20b');
  const plain = (path) => `file://${path}`;
  for (const [factor, [folder, toSource]] of [
    ['./relative', plain],
    ['new/nested/folders', plain],
    [join(process.cwd(), 'mes modèles #1 100%'), plain],
    ['a%20b/literal', plain],
    ['échappé à 100%', (path) => pathToFileURL(path).href],
    ['by handler', tf.io.fileSystem],
  ].entries()) {
    await scaler(factor).save(toSource(folder));
    assert.deepEqual(filesOf(folder), ['model.json', 'weights.bin']);
    assert.equal(await factorAt(toSource(`${folder}/model.json`)), factor);
    assert.equal(await factorAt(toSource(folder)), factor);
  }
});

test('the optimizer and the metadata are saved too', async () => {
  const url = `file://${newFolder()}`;
  const model = scaler(1);
  model.compile({ optimizer: 'adam', loss: 'meanSquaredError' });
  model.setUserDefinedMetadata({ labels: ['café'] });
  await model.trainOnBatch(tf.ones([1, 4]), tf.ones([1, 1]));
  await model.save(url, { includeOptimizer: true });
  const loaded = await tf.loadLayersModel(url);
  assert.deepEqual(loaded.getUserDefinedMetadata(), { labels: ['café'] });
  for (const each of [model, loaded]) await each.trainOnBatch(tf.ones([1, 4]), tf.ones([1, 1]));
  assert.equal(factorOf(loaded), factorOf(model));
});

test('a graph model with quantized weights predicts the same after a save', async () => {
  const url = `file://${newFolder()}`;
  const model = await tf.loadGraphModel(
    `file://${app}/node_modules/@vladmandic/human/models/emotion.json`,
  );
  await model.save(url);
  const loaded = await tf.loadGraphModel(`${url}/model.json`);
  const face = tf.randomUniform([1, 64, 64, 1], -1, 1, 'float32', 1);
  assert.deepEqual(loaded.predict(face).arraySync(), model.predict(face).arraySync());
  assert.deepEqual(loaded.modelSignature, model.modelSignature);
});

/** A model whose 16 bytes of weights lie in shards of 6, 6 and 4, as a converter would cut them. */
async function sharded() {
  const folder = newFolder();
  await scaler(3).save(`file://${folder}`);
  const file = join(folder, 'model.json');
  const json = JSON.parse(fs.readFileSync(file));
  const weights = fs.readFileSync(join(folder, 'weights.bin'));
  json.weightsManifest[0].paths = [0, 1, 2].map((shard) => {
    fs.writeFileSync(join(folder, `shard${shard}`), weights.subarray(6 * shard, 6 * shard + 6));
    return `shard${shard}`;
  });
  fs.writeFileSync(file, `\ufeff${JSON.stringify(json, null, 2).replaceAll('\n', '\r\n')}`);
  return folder;
}

test('shards load, from a model.json that a Windows editor saved', async () => {
  assert.equal(await factorAt(`file://${await sharded()}`), 3);
});

test('a shard that is missing or short is named', async () => {
  for (const name of ['shard0', 'shard1', 'shard2']) {
    const folder = await sharded();
    const shard = join(folder, name);
    const says = (text) => (error) => error.message.startsWith(`Weight file ${shard} ${text}`);
    fs.truncateSync(shard, fs.statSync(shard).size - 2);
    await assert.rejects(factorAt(`file://${folder}`), says('is 2 bytes short'));
    fs.rmSync(shard);
    await assert.rejects(factorAt(`file://${folder}`), says('does not exist'));
  }
});

test('weights with bytes to spare are refused, also where strings hide their size', async () => {
  const folder = newFolder();
  const tensors = { words: tf.tensor(['é', '', 'three']), numbers: tf.tensor([1, 2]) };
  for (const named of [tensors, { numbers: tensors.numbers }]) {
    const { data, specs } = await tf.io.encodeWeights(named);
    const handler = tf.io.fileSystem(folder);
    await handler.save({ modelTopology: {}, weightSpecs: specs, weightData: data });
    assert.deepEqual((await handler.load()).weightData, data);
    fs.appendFileSync(join(folder, 'weights.bin'), '1234');
    await assert.rejects(handler.load(), /weights\.bin is 4 bytes too long.*another model's/);
    fs.truncateSync(join(folder, 'weights.bin'), 5);
    await assert.rejects(handler.load(), /weights\.bin is \d+ bytes short/);
  }
});

/** Saves a model of factor 3 in `upload`, whose manifest names `nameIn(parent)` for its weights. */
async function withWeightsAt(nameIn) {
  const parent = newFolder();
  const folder = join(parent, 'upload');
  await scaler(3).save(`file://${folder}`);
  fs.renameSync(join(folder, 'weights.bin'), join(parent, 'shared.bin'));
  const json = JSON.parse(fs.readFileSync(join(folder, 'model.json')));
  json.weightsManifest[0].paths = [nameIn(parent)];
  fs.writeFileSync(join(folder, 'model.json'), JSON.stringify(json));
  return { parent, url: `file://${folder}`, manifest: json.weightsManifest };
}

test('a manifest cannot name a file outside its folder, under any option', async () => {
  const refusal = /shared\.bin is refused.*outside its folder.*weightPathPrefix/;
  const ups = ['..', 'a/../..', './..', '%2e%2E', 'a\\..\\..'];
  const names = [...ups.map((up) => () => `${up}/shared.bin`), (parent) => `${parent}/shared.bin`];
  for (const nameIn of names) {
    const { url, manifest } = await withWeightsAt(nameIn);
    const weightUrlConverter = async (name) => `${url}/${name}`;
    for (const options of [{}, { weightPathPrefix: `${url}/` }, { weightUrlConverter }]) {
      await assert.rejects(tf.loadLayersModel(url, options), refusal);
    }
    await assert.rejects(tf.io.loadWeights(manifest, url), refusal);
  }
});

test('the load options find weights in another folder, or on a server', async (t) => {
  const { parent, url } = await withWeightsAt(() => 'shared.bin');
  const weights = fs.readFileSync(join(parent, 'shared.bin'));
  fs.writeFileSync(join(parent, 'v 2-shared.bin'), weights);
  const server = createServer(({ headers }, response) => {
    response.writeHead(headers.authorization ? 200 : 403).end(weights);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const remote = { weightPathPrefix: `http://127.0.0.1:${server.address().port}/` };
  const headers = { authorization: 'yes' };
  for (const options of [
    { weightPathPrefix: `file://${parent}/` },
    { weightPathPrefix: parent },
    { weightPathPrefix: `file://${parent}/v 2-` },
    { weightUrlConverter: async (name) => pathToFileURL(join(parent, `v 2-${name}`)).href },
    { ...remote, requestInit: { headers } },
    { ...remote, fetchFunc: (address) => fetch(address, { headers }) },
  ]) {
    assert.equal(factorOf(await tf.loadLayersModel(url, options)), 3);
  }
  await assert.rejects(tf.loadLayersModel(url, remote), /shared\.bin is unreadable.*status 403/);
});

test('onProgress follows the shards', async () => {
  const fractions = [];
  const onProgress = (fraction) => fractions.push(fraction);
  await tf.loadLayersModel(`file://${await sharded()}`, { onProgress });
  assert.deepEqual(fractions, [1 / 3, 2 / 3, 1]);
});

test('tf.io.loadWeights reads the groups that it needs from a file:// folder', async () => {
  const folder = await sharded();
  const [group] = JSON.parse(
    fs.readFileSync(`${folder}/model.json`, 'utf8').trim(),
  ).weightsManifest;
  const absent = { paths: ['absent'], weights: [{ name: 'b', shape: [1], dtype: 'float32' }] };
  const [{ name }] = group.weights;
  const loaded = await tf.io.loadWeights([absent, group], `file://${folder}`, [name]);
  assert.deepEqual([Object.keys(loaded), loaded[name].arraySync().flat()], [[name], [3, 3, 3, 3]]);
  await assert.rejects(tf.io.loadWeights([absent], `file://${folder}/`), /absent does not exist/);
});

test('reading weights holds them once', async () => {
  const folder = newFolder();
  const weights = [{ name: 'w', shape: [50, 2 ** 20], dtype: 'float32' }];
  const paths = Array(50).fill('shard');
  fs.writeFileSync(join(folder, 'shard'), new Float32Array(2 ** 20).fill(1));
  const json = { modelTopology: {}, weightsManifest: [{ paths, weights }] };
  fs.writeFileSync(join(folder, 'model.json'), JSON.stringify(json));
  async function scenario(tf, folder) {
    const peak = () => 1024 * process.resourceUsage().maxRSS;
    const before = peak();
    const { weightData } = await tf.io.fileSystem(folder).load();
    return (peak() - before) / weightData.byteLength;
  }
  const { result: copies } = await inApp(scenario, [folder]);
  assert.ok(copies < 1.4, `${copies} copies`);
});

// The first release wrote the files in released/. They must never be written again.
test('the models that the first release saved open whole', async () => {
  const released = (name) => new URL(`released/${name}`, import.meta.url).href;
  const layers = await tf.loadLayersModel(released('layers'));
  assert.deepEqual(layers.getUserDefinedMetadata(), { labels: ['café', 'thé'] });
  assert.equal(layers.loss, 'meanSquaredError');
  // One step of momentum from a kernel of [1, 2] and a bias of 3, in which every gradient was 12.
  const valuesOf = (tensors) => tensors.flatMap((tensor) => [...tensor.dataSync()]);
  assert.deepEqual(valuesOf(layers.getWeights()), [-0.5, 0.5, 1.5]);
  const state = await layers.optimizer.getWeights();
  assert.deepEqual(valuesOf(state.map(({ tensor }) => tensor)), [1, 12, 12, 12]);

  const graph = await tf.loadGraphModel(released('graph/model.json'));
  const [product, words] = graph.execute(tf.tensor([[1, 1, 1]]), ['product', 'words']);
  assert.deepEqual([product.arraySync(), words.arraySync()], [[[4.5]], ['café', '']]);
  assert.deepEqual(Object.keys(graph.modelSignature.inputs), ['x']);
});

test('a path that holds no model is named, with the cause', async () => {
  const folder = newFolder();
  const files = {
    'saved_model.pb': '',
    'a.h5': '\x89HDF',
    'a.keras': 'PK',
    'a.tflite': '',
    'A.ONNX': '',
    'weights.bin': '1234 5678',
    'cut.json': '{"a":',
    'other.json': '{}',
  };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(join(folder, name), text);
  for (const [name, message] of [
    ['', /holds a SavedModel.*tensorflowjs_converter/],
    ['a.h5', /a\.h5 is a Keras model in HDF5.*export.*--input_format=keras/],
    ['a.keras', /a\.keras is a Keras archive.*export.*tf_saved_model/],
    ['a.tflite', /a\.tflite is a TensorFlow Lite model, which tensorflowjs_converter does not/],
    ['A.ONNX', /A\.ONNX is an ONNX model/],
    ['weights.bin', /weights\.bin is not JSON.*Name the model\.json/],
    ['cut.json', /cut\.json is not JSON/],
    ['other.json', /other\.json is not a TensorFlow\.js model/],
    ['none.json', /none\.json does not exist/],
  ]) {
    await assert.rejects(tf.loadGraphModel(`file://${folder}/${name}`), message);
  }
  await assert.rejects(tf.loadLayersModel(join(folder, 'a.keras')), /is a Keras archive/);
  await scaler(2).save(`file://${folder}/folder.h5`);
  assert.equal(await factorAt(`file://${folder}/folder.h5`), 2);
  await assert.rejects(
    scaler(1).save(`file://${folder}/a.h5`),
    /a\.h5: it is a file, not a folder/,
  );
});

test('the advice on a .onnx file runs it', async () => {
  const type = { tensorType: { elemType: 1, shape: { dim: [{ dimValue: 2 }] } } };
  const node = [{ opType: 'Relu', input: ['x'], output: ['y'] }];
  const graph = { node, input: [{ name: 'x', type }], output: [{ name: 'y', type }] };
  const proto = fromJson(ModelProtoSchema, { irVersion: 8, opsetImport: [{ version: 17 }], graph });
  const file = join(newFolder(), 'relu.onnx');
  fs.writeFileSync(file, toBinary(ModelProtoSchema, proto));
  async function scenario(tf, file) {
    const { message } = await tf.loadGraphModel(`file://${file}`).catch((error) => error);
    const [, loader, entry] = message.match(/with (\w+)\(path\) from '(.*?)'/);
    const model = await require(entry)[loader](file);
    return [tf.add(model.predict(tf.tensor([-1, 2])), 1).arraySync(), tf.getBackend()];
  }
  assert.deepEqual((await inApp(scenario, [file])).result, [[1, 3], 'tensorflow']);
});

test('a save keeps the mode and the owner of each file that it replaces', async (t) => {
  const umask = process.umask(0o022);
  t.after(() => process.umask(umask));
  const folder = newFolder();
  const [json, weights] = ['model.json', 'weights.bin'].map((name) => join(folder, name));
  const accessTo = (file) => ['mode', 'uid', 'gid'].map((key) => fs.statSync(file)[key]);
  await scaler(1).save(`file://${folder}`);
  assert.equal(fs.statSync(weights).mode & 0o777, 0o644);
  fs.chmodSync(json, 0o660);
  fs.chmodSync(weights, 0o400);
  if (process.getuid() === 0) fs.chownSync(json, 1234, 5678);
  const before = [json, weights].map(accessTo);
  await scaler(2).save(`file://${folder}`);
  assert.deepEqual([json, weights].map(accessTo), before);

  // A converted model has no weights.bin.
  fs.rmSync(weights);
  await scaler(3).save(`file://${folder}`);
  assert.deepEqual(accessTo(weights), before[0]);
});

test('a save works under the permission model, on this Node and the newest', async () => {
  const script = `const tf = require('@tensorflow/tfjs-node');
    const layers = [tf.layers.dense({ units: 1, inputShape: [4], kernelInitializer: 'ones' })];
    tf.sequential({ layers }).save('file://' + process.argv[1]);`;
  const isStable = process.allowedNodeEnvironmentFlags.has('--permission');
  for (const [node, flag] of [
    [process.execPath, isStable ? '--permission' : '--experimental-permission'],
    [await newestNodeProgram(), '--permission'],
  ]) {
    const folder = newFolder();
    await scaler(5).save(`file://${folder}`);
    fs.chmodSync(join(folder, 'weights.bin'), 0o640);
    const flags = [flag, `--allow-fs-read=${app}`, `--allow-fs-write=${folder}`];
    await execute(node, [...flags, '--eval', script, folder], { cwd: app });
    assert.equal(await factorAt(`file://${folder}`), 1);
    assert.equal(fs.statSync(join(folder, 'weights.bin')).mode & 0o777, 0o640);
  }
});

/** Saves a model of factor 2 over another, and fails or dies at the given write or rename. */
async function saveWithFault(tf, folder, faultyStep, dies) {
  const fs = require('node:fs');
  let step = 0;
  for (const [owner, name] of [
    [fs.promises, 'writeFile'],
    [fs, 'renameSync'],
  ]) {
    const original = owner[name];
    owner[name] = (...args) => {
      if (step++ !== faultyStep) return original(...args);
      if (dies) process.exit(3);
      throw new Error('no space left on device');
    };
  }
  // Another layout, so that new weights with the old model.json cannot pass for either model.
  const layers = [
    tf.layers.dense({ units: 1, inputShape: [4], weights: [tf.fill([4, 1], 1), tf.fill([1], 4)] }),
  ];
  return tf
    .sequential({ layers })
    .save(`file://${folder}`)
    .then(
      () => 'saved',
      (error) => error.message,
    );
}

test('a save that fails leaves the earlier model, and no litter', async () => {
  for (const step of [0, 2, 4]) {
    const folder = newFolder();
    await scaler(5).save(`file://${folder}`);
    assert.match(
      (await inApp(saveWithFault, [folder, step])).result,
      /was not saved.*no space left/,
    );
    assert.equal(await factorAt(`file://${folder}`), 5);
    assert.deepEqual(filesOf(folder), ['model.json', 'weights.bin']);
  }
});

test('a process that dies during a save leaves a whole model, old or new', async () => {
  for (const [step, factor] of [
    [4, 5],
    [5, 2],
    [6, 2],
  ]) {
    const folder = newFolder();
    await scaler(5).save(`file://${folder}`);
    await assert.rejects(inApp(saveWithFault, [folder, step, true]), { code: 3 });
    assert.equal(await factorAt(`file://${folder}`), factor);
  }
});
