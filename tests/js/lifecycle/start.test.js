// Registration and start-up, each case in a process of its own.
import assert from 'node:assert/strict';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { serve } from '../support/browser.js';
import { checkout, inFreshNode } from '../support/node-process.js';

const ours = 'tfjs-backend-xnnpack';
const theirPackage = '@tensorflow/tfjs-backend-wasm';
const dist = join(checkout, 'dist');

test("offers tfjs-backend-wasm's exports and flags, and the four kernels", async () => {
  async function typesOfExports(tf, name) {
    const { default: _, __esModule, 'module.exports': __, ...api } = await import(name);
    const flags = ['WASM_HAS_SIMD_SUPPORT', 'WASM_HAS_MULTITHREAD_SUPPORT'];
    for (const flag of flags) api[flag] = await tf.env().getAsync(flag);
    return Object.fromEntries(Object.entries(api).map(([key, value]) => [key, typeof value]));
  }
  const { result: theirs } = await inFreshNode(typesOfExports, [theirPackage]);
  assert.deepEqual((await inFreshNode(typesOfExports, [ours])).result, {
    ...theirs,
    setWasmModule: 'function',
    jit: 'function',
    whyNotReplayed: 'function',
    disposeRecordings: 'function',
    int8Report: 'function',
    fusedConv2D: 'function',
    batchToSpaceND: 'function',
    fusedConv2DConfig: 'object',
    maxPoolWithArgmaxConfig: 'object',
    batchToSpaceNDConfig: 'object',
    mirrorPadConfig: 'object',
  });
});

for (const order of [
  [ours, theirPackage],
  [theirPackage, ours],
]) {
  test(`only this package runs after importing ${order.join(', then ')}`, async () => {
    async function scenario(tf, order, ours) {
      const theirs = new Set();
      for (const name of order) {
        const before = new Set(tf.getKernelsForBackend('wasm'));
        await import(name);
        const added = tf.getKernelsForBackend('wasm').filter((config) => !before.has(config));
        if (name !== ours) for (const config of added) theirs.add(config);
      }
      const wasm = await import(ours);
      wasm.setThreadsCount(2);
      await tf.setBackend('wasm');
      return {
        isOurs: tf.backend() instanceof wasm.BackendWasm,
        threads: wasm.getThreadsCount(),
        theirsLeft: tf.getKernelsForBackend('wasm').filter((config) => theirs.has(config)).length,
        sum: tf.add(1, 2).arraySync(),
      };
    }
    const { result } = await inFreshNode(scenario, [order, ours]);
    assert.deepEqual(result, { isOurs: true, threads: 2, theirsLeft: 0, sum: 3 });
  });
}

test('a later import of tfjs-backend-wasm, whole or as a custom build, breaks no op', async () => {
  async function scenario(tf, ours, theirPackage, isCustom) {
    await import(ours);
    await tf.setBackend('wasm');
    const kernelFunc = ({ inputs }) => inputs.x;
    tf.registerKernel({ kernelName: 'Mine', backendName: 'wasm', kernelFunc });
    const before = new Set(tf.getKernelsForBackend('wasm'));
    const x = tf.tensor([1, 2]);
    if (isCustom) {
      tf.registerBackend('wasm', () => null);
      await tf.registerKernel({ kernelName: 'Square', backendName: 'wasm', kernelFunc });
    } else await import(theirPackage);
    const after = tf.getKernelsForBackend('wasm');
    return [
      after.length - before.size,
      after.every((config) => before.has(config)),
      tf.square(x).arraySync(),
    ];
  }
  for (const isCustom of [false, true]) {
    const { result } = await inFreshNode(scenario, [ours, theirPackage, isCustom]);
    assert.deepEqual(result, [0, true, [1, 4]]);
  }
});

test('leaves a tfjs-backend-wasm that has started alone, and says so', async () => {
  async function scenario(tf, theirPackage, ours) {
    const { BackendWasm } = await import(theirPackage);
    await tf.setBackend('wasm');
    await import(ours);
    return [tf.backend() instanceof BackendWasm, tf.add(1, 2).arraySync()];
  }
  const { result, warnings } = await inFreshNode(scenario, [theirPackage, ours]);
  assert.deepEqual(result, [true, 3]);
  assert.match(warnings, /not in use: another 'wasm' backend has already started/);
});

test('the ESM and CommonJS copies act as one, before the start and after', async () => {
  async function scenario(tf, ours) {
    const require = (await import('node:module')).createRequire(`${process.cwd()}/`);
    const first = await import(ours);
    first.setThreadsCount(3);
    const second = require(ours);
    await tf.setBackend('wasm');
    const third = require(`${ours}/external`);
    return [...[first, second, third].map((copy) => copy.getThreadsCount()), tf.neg(1).arraySync()];
  }
  assert.deepEqual(await inFreshNode(scenario, [ours]), { result: [3, 3, 3, -1], warnings: '' });
});

test("keeps an app's own kernel", async () => {
  async function scenario(tf, ours) {
    await import(ours);
    tf.registerKernel({ kernelName: 'Neg', backendName: 'wasm', kernelFunc: (a) => a.inputs.x });
    await tf.setBackend('wasm');
    return tf.neg(2).arraySync();
  }
  assert.equal((await inFreshNode(scenario, [ours])).result, 2);
});

/** Calls a setter of the separate-files entry point, and says whether the backend then starts. */
async function startExternal(tf, setter, ...args) {
  const wasm = await import('tfjs-backend-xnnpack/external');
  wasm.setThreadsCount(1);
  wasm[setter](...args);
  return (await tf.setBackend('wasm')) && tf.add(1, 2).arraySync();
}

test('finds separate files by folder, address or map', async (t) => {
  const folder = mkdtempSync(join(tmpdir(), 'xnnpack-files-'));
  t.after(() => rmSync(folder, { recursive: true }));
  cpSync(join(dist, 'xnnpack-simd128.wasm'), join(folder, 'renamed.wasm'));
  const { url, requests } = await serve(t, folder);
  const map = { 'xnnpack-simd128.wasm': `${url}renamed.wasm` };
  map['xnnpack-relaxed.wasm'] = map['xnnpack-simd128.wasm'];
  for (const call of [
    ['setWasmPaths', `${dist}/`],
    ['setWasmPaths', map],
    ['setWasmPaths', map, true],
    ['setWasmPath', join(folder, 'renamed.wasm')],
  ]) {
    assert.equal((await inFreshNode(startExternal, call)).result, 3);
  }
  assert.deepEqual(requests, ['/renamed.wasm', '/renamed.wasm']);
});

test('a failed start says what failed and what to do', async (t) => {
  const { url } = await serve(t, join(dist, 'missing'));
  const theirBinary = join(checkout, 'node_modules', theirPackage, 'dist/tfjs-backend-wasm.wasm');
  for (const [call, message] of [
    [['setWasmPaths', url], /xnnpack-\w+\.wasm did not load \(status 404\)\. Serve .*setWasmPaths/],
    [['setWasmPaths', join(dist, 'missing/')], /did not load \(ENOENT/],
    [['setWasmPath', theirBinary], /not one of this package's dist\/xnnpack-\*\.wasm files/],
    [['setWasmPath', join(checkout, 'LICENSE')], /magic word.* check that they are this version's/],
  ]) {
    const { result, warnings } = await inFreshNode(startExternal, call);
    assert.equal(result, false);
    assert.match(warnings, message);
  }
});

test('an engine without WebAssembly is told to use cpu', async () => {
  async function scenario(tf, ours) {
    delete globalThis.WebAssembly;
    await import(ours);
    return tf.setBackend('wasm');
  }
  const { result, warnings } = await inFreshNode(scenario, [ours]);
  assert.equal(result, false);
  assert.match(warnings, /no working WebAssembly SIMD\. Update it, or use the 'cpu' backend/);
});

test('Safari 16.4 is told to use cpu, and its successors are not', async () => {
  async function scenario(tf, ours, userAgent) {
    Object.defineProperty(globalThis, 'navigator', { value: { userAgent } });
    await import(ours);
    return tf.setBackend('wasm');
  }
  const mac = (version) => `(Macintosh; Intel Mac OS X 10_15_7) Version/${version} Safari/605.1.15`;
  const phone = (version) => `(iPhone; CPU iPhone OS ${version} like Mac OS X) CriOS/112.0 Mobile`;
  for (const [userAgent, starts] of [
    [mac('16.4'), false],
    [phone('16_4_1'), false],
    [mac('16.5'), true],
    [phone('16_5'), true],
  ]) {
    assert.equal((await inFreshNode(scenario, [ours, userAgent])).result, starts, userAgent);
  }
});

test('refuses arguments that are of no use', async () => {
  const { getThreadsCount, setThreadsCount, setWasmModule } = await import(ours);
  assert.throws(() => setThreadsCount(Number.NaN), /needs a number/);
  assert.throws(() => setWasmModule(new Uint8Array(8)), /needs a compiled WebAssembly\.Module/);
  assert.throws(getThreadsCount, /not initialized/);
});
