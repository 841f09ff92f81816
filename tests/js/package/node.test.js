// The packed tarball in Node, outside the checkout.
import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { buildSync } from 'esbuild';
import { JSDOM } from 'jsdom';
import { appWithTarball, assertRan } from '../support/installed-app.js';
import { checkout, execute, inFreshNode, runNode } from '../support/node-process.js';

const name = 'tfjs-backend-xnnpack';
const app = await appWithTarball();
const inApp = { cwd: app };
const installedFile = (path) => readFileSync(join(app, 'node_modules', name, path), 'utf8');

for (const entry of [name, `${name}/external`]) {
  for (const [format, script] of Object.entries({ CommonJS: 'node.cjs', ESM: 'node.js' })) {
    test(`${entry} runs from ${format}`, async () => {
      const { result, warnings } = await runNode([script, entry], inApp);
      assertRan(result, { threads: 2 });
      assert.equal(warnings, '');
    });
  }
}

test('a Node older than `engines` runs on one thread, and separate files name the cause', async () => {
  const asOlderNode = ['--import', 'data:text/javascript,delete process.getBuiltinModule'];
  const runOlder = (entry) => runNode([...asOlderNode, 'node.js', entry], inApp);
  assertRan((await runOlder(name)).result, { threads: 1 });
  const { warnings } = await runOlder(`${name}/external`);
  const versions = JSON.parse(installedFile('package.json')).engines.node.match(/\d+\.\d+/g);
  assert.ok(warnings.includes(`versions ${versions.join(' and ')} on. Update Node`), warnings);
});

test('runs in a worker thread, with threads of its own', async () => {
  const script = `new worker_threads.Worker('./node.js', { argv: ['${name}'] })`;
  assertRan((await runNode(['--eval', script], inApp)).result, { threads: 2 });
});

for (const [type, module, moduleResolution] of [
  ['module', 'node16', 'node16'],
  ['commonjs', 'node16', 'node16'],
  ['module', 'esnext', 'bundler'],
]) {
  test(`a ${type} app compiles under --strict with ${moduleResolution} resolution`, async () => {
    const cwd = join(app, `${type}-${moduleResolution}`);
    for (const file of ['typed.ts', 'four-kernels.js']) cpSync(join(app, file), join(cwd, file));
    writeFileSync(join(cwd, 'package.json'), JSON.stringify({ type }));
    const options = { module, moduleResolution, outDir: 'out', target: 'es2022' };
    const args = Object.entries(options).flatMap(([option, value]) => [`--${option}`, value]);
    const tsc = join(checkout, 'node_modules/typescript/bin/tsc');
    await execute(process.execPath, [tsc, '--strict', '--allowJs', ...args, 'typed.ts'], { cwd });
    assertRan((await runNode(['out/typed.js'], { cwd })).result);
  });
}

test('registers onto a given tf, and imports no other', async () => {
  async function scenario(tf, bundle) {
    const { createRequire } = await import('node:module');
    const require = createRequire(`${process.cwd()}/`);
    // A self-contained copy of tfjs makes an engine of its own only if it finds none.
    for (const shared of ['_tfengine', '_tfGlobals']) delete globalThis[shared];
    const own = require(bundle);
    const wasm = require('tfjs-backend-xnnpack/register').registerOn(own);
    const ran = await (await import('./four-kernels.js')).report(own, wasm);
    return { ran, otherEngineHasIt: tf.engine().backendNames().includes('wasm') };
  }
  const bundle = '@tensorflow/tfjs-core/dist/tf-core.js';
  const { result } = await inFreshNode(scenario, [bundle], inApp);
  assertRan(result.ran);
  assert.equal(result.otherEngineHasIt, false);
});

test('runs under jsdom, where an error keeps its cause', async (t) => {
  const { window } = new JSDOM('', { runScripts: 'outside-only' });
  t.after(() => window.close());
  assert.equal(window.TextDecoder, undefined);
  const contents = "import './page.js'; export { gather, range } from '@tensorflow/tfjs-core';";
  const options = { bundle: true, globalName: 'tf', write: false };
  window.eval(buildSync({ stdin: { contents, resolveDir: app }, ...options }).outputFiles[0].text);
  assertRan(structuredClone(await window.report));
  assert.throws(() => window.eval('tf.gather(tf.range(0, 20), [25]).dataSync()'), /\b25\b/);
});

test('each script and module names its version and its licences', () => {
  const { version } = JSON.parse(installedFile('package.json'));
  const scripts = ['xnnpack.min', 'wasm', 'wasm.min'].map((end) => `tf-backend-${end}.js`);
  const modules = ['index', 'external', 'register'].flatMap((entry) => [
    `${entry}.js`,
    `${entry}.cjs`,
  ]);
  for (const script of [...scripts, ...modules]) {
    const [banner] = installedFile(`dist/${script}`).match(/^\/\*!.*?\*\//s);
    for (const fact of [version, 'Apache-2.0', 'XNNPACK', 'THIRD_PARTY_NOTICES.txt']) {
      assert.ok(banner.includes(fact), `${script} lacks ${fact}`);
    }
  }
});

test('its `prepare` script succeeds where the tarball is unpacked', async () => {
  await execute('npm', ['run', 'prepare'], { cwd: join(app, 'node_modules', name) });
});

test('the tarball has no dependencies, and has the licences of what it links', () => {
  assert.equal(JSON.parse(installedFile('package.json')).dependencies, undefined);
  assert.match(installedFile('LICENSE'), /Apache License/);
  const notices = installedFile('dist/THIRD_PARTY_NOTICES.txt').split('\n== ');
  for (const library of ['XNNPACK', 'pthreadpool', 'FXdiv', 'Emscripten', 'musl']) {
    assert.match(
      notices.find((text) => text.split('\n')[0].includes(library)),
      /Copyright/,
    );
  }
});
