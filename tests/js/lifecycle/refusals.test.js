// Hosts that lack, stub or deny what Node has. Each is played in a process of its own.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { checkout, inFreshNode } from '../support/node-process.js';
import { Random } from '../support/random.js';

/** Spoils the named parts of the host, and then starts and makes a read that takes many slices. */
async function readOnHost(tf, spoiled) {
  const refuse = function refuse() {
    throw new Error('not supported here');
  };
  const { getBuiltinModule, env } = process;
  process.getBuiltinModule = (id) => {
    const how = spoiled[id];
    return how === undefined ? getBuiltinModule(id) : how === 'throws' ? refuse() : undefined;
  };
  if (spoiled.env) {
    process.env = new Proxy(env, { get: (_, name) => (/^TFJS/.test(name) ? refuse() : env[name]) });
  }
  for (const owner of [process, globalThis]) {
    for (const name of Object.keys(spoiled).filter((key) => key !== 'env' && key in owner)) {
      owner[name] = spoiled[name] === 'throws' ? refuse : undefined;
    }
  }
  await import('tfjs-backend-xnnpack');
  if (!(await tf.setBackend('wasm'))) return 'no start';
  const x = tf.ones([700, 700]);
  return [...new Set(await tf.matMul(x, x).data())];
}

const modules = 'async_hooks fs os path perf_hooks timers timers/promises vm worker_threads';
const parts = [
  ...modules.split(' ').map((name) => `node:${name}`),
  ...['env', 'constrainedMemory', 'MessageChannel', 'setTimeout', 'setImmediate'],
];

describe('a read ends on a host', () => {
  const assertReads = async (spoiled) =>
    assert.deepEqual((await inFreshNode(readOnHost, [spoiled])).result, [700]);
  for (const how of ['throws', 'is missing']) {
    test(`where every part ${how}`, () =>
      assertReads(Object.fromEntries([...parts, 'getBuiltinModule'].map((part) => [part, how]))));
  }
  for (let seed = 0; seed < 8; seed++) {
    const random = new Random(seed);
    const drawn = parts.map((part) => [part, random.pick([undefined, 'throws', 'is missing'])]);
    test(`with the spoiled parts of seed ${seed}`, () => assertReads(Object.fromEntries(drawn)));
  }
});

test("a read yields and ends under node:test's fake timers, put on before the import", async () => {
  async function scenario(tf) {
    const { setImmediate: realImmediate } = globalThis;
    (await import('node:test')).mock.timers.enable();
    (await import('tfjs-backend-xnnpack')).setThreadsCount(1);
    await tf.setBackend('wasm');
    let hasTurned = false;
    realImmediate(() => {
      hasTurned = true;
    });
    const x = tf.ones([1200, 1200]);
    return [(await tf.matMul(x, x).data())[0], hasTurned];
  }
  assert.deepEqual((await inFreshNode(scenario)).result, [1200, true]);
});

test('the cause of a failed start is logged where a stack has no message, as in Firefox', async () => {
  async function scenario(tf) {
    Error.prepareStackTrace = (_, frames) => frames.join('\n');
    WebAssembly.compile = () => Promise.reject(new WebAssembly.CompileError('blocked'));
    await import('tfjs-backend-xnnpack');
    return tf.setBackend('wasm');
  }
  const { result, warnings } = await inFreshNode(scenario);
  assert.equal(result, false);
  assert.match(warnings, /could not start: blocked.*'wasm-unsafe-eval'/);
});

test('takes a module that another realm compiled, as Next.js hands one over', async () => {
  async function scenario(tf) {
    const bytes = (await import('node:fs')).readFileSync('dist/xnnpack-simd128.wasm');
    const { runInNewContext } = await import('node:vm');
    const module = runInNewContext('new WebAssembly.Module(bytes)', { bytes });
    (await import('tfjs-backend-xnnpack/external')).setWasmModule(module);
    return (await tf.setBackend('wasm')) && tf.add(1, 2).arraySync();
  }
  assert.equal((await inFreshNode(scenario)).result, 3);
});

// Next.js moves such a call into a function that is not async.
test('no call that compiles has an `await` among its arguments', () => {
  for (const entry of ['index', 'external', 'register']) {
    const code = readFileSync(join(checkout, `dist/${entry}.js`), 'utf8');
    const calls = code.match(/WebAssembly\.(compile|instantiate)\(.*/g);
    assert.deepEqual(
      calls.filter((call) => /\bawait\b/.test(call)),
      [],
    );
  }
});
