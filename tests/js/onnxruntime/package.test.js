// packages/onnxruntime, installed from its tarball by the commands that its README gives.
import assert from 'node:assert/strict';
import {
  cpSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { packagedFiles, pathOf, vadWeb } from '../../../common/onnx/files.js';
import { OnnxGraph } from '../../../common/onnx/graph.js';
import { isolationHeaders, launchChromium, serve } from '../support/browser.js';
import { codeUnder } from '../support/doc-steps.js';
import { checkout, execute, runNode } from '../support/node-process.js';
import { moduleTag, visit } from '../support/pages.js';
import { serveWorker } from '../support/workerd.js';

const readme = 'packages/onnxruntime/README.md';
const app = realpathSync(mkdtempSync(join(tmpdir(), 'xnnpack-onnxruntime-')));
after(() => rmSync(app, { recursive: true }));
writeFileSync(join(app, 'package.json'), '{ "private": true, "type": "module" }');
cpSync(join(checkout, 'tests/js/onnxruntime/app'), app, { recursive: true });
cpSync(await pathOf(packagedFiles[2]), join(app, 'model.onnx'));

const env = {
  ...process.env,
  npm_config_legacy_peer_deps: 'false',
  npm_config_audit: 'false',
  npm_config_pack_destination: app,
};
const [pack, ...installs] = codeUnder(readme, 'Install', 'sh').trim().split('\n');
await execute('sh', ['-ec', pack], { env });
await execute(
  'sh',
  ['-ec', [...installs, `npm install ${vadWeb.name}@${vadWeb.version}`].join('\n')],
  { cwd: app, env },
);

const graph = new OnnxGraph();
const doubling = `new Uint8Array([${graph.serialize(graph.op('Mul', [graph.input([2]), graph.scalar(2)]))}])`;
const doubled = `ort.InferenceSession.create(${doubling})
  .then((session) => session.run({ input_0: new ort.Tensor(Float32Array.of(1, 2)) }))
  .then((outputs) => [...outputs.Mul_2.data])`;

const bundle = (options) =>
  build({ bundle: true, format: 'esm', minify: true, absWorkingDir: app, ...options });
const inApp = (contents) => ({ contents, resolveDir: app });

test('it installs no TensorFlow.js, and no onnxruntime-web beside its alias', () => {
  const files = readdirSync(join(app, 'node_modules'), { recursive: true });
  assert.deepEqual(
    files.filter((file) => /tensorflow|ort-wasm/.test(file)),
    [],
  );
});

for (const [page, heading] of [
  [readme, 'Use'],
  ['README.md', 'ONNX models'],
]) {
  test(`the example in ${page} runs`, async () => {
    writeFileSync(join(app, 'example.js'), codeUnder(page, heading, 'js'));
    const { stdout, stderr } = await execute(process.execPath, ['example.js'], { cwd: app });
    assert.match(stdout, /Float32Array\(2\) \[ 0\.\d+, 0\.\d+ \]/);
    assert.equal(stderr, '');
  });
}

test('each subpath loads, under both names at once, by import and by require', async () => {
  const names = [
    'onnxruntime-xnnpack',
    ...['', '/wasm', '/webgpu', '/webgl', '/all', '/jspi'].map((path) => `onnxruntime-web${path}`),
  ];
  const script = `(async () => {
    const results = [];
    for (const name of ${JSON.stringify(names)}) {
      for (const ort of [require(name), await import(name), (await import(name)).default]) results.push(await ${doubled});
    }
    console.log(JSON.stringify(results));
  })()`;
  const { result } = await runNode(['--input-type=commonjs', '--eval', script], { cwd: app });
  assert.deepEqual(result, Array(3 * names.length).fill([2, 4]));
});

test('its types serve a TypeScript app', async () => {
  const source = `import * as ort from 'onnxruntime-web/wasm';
    export const names = async (): Promise<readonly string[]> => (await ort.InferenceSession.create('')).inputNames;`;
  for (const file of ['typed.mts', 'typed.cts']) writeFileSync(join(app, file), source);
  const tsc = join(checkout, 'node_modules/typescript/bin/tsc');
  await execute(
    process.execPath,
    [
      tsc,
      '--noEmit',
      '--strict',
      '--skipLibCheck',
      '--module',
      'nodenext',
      'typed.mts',
      'typed.cts',
    ],
    { cwd: app },
  );
});

test('a Cloudflare Worker needs no configuration', async (t) => {
  const source = `import * as ort from 'onnxruntime-xnnpack';
    export default { fetch: async () => Response.json(await ${doubled}) };`;
  const url = await serveWorker(t, inApp(source), { date: '2025-01-01' });
  const responses = await Promise.all([fetch(url), fetch(url), fetch(url)]);
  for (const response of responses) assert.deepEqual(await response.json(), [2, 4]);
});

test('in Chromium', async (t) => {
  const browser = await launchChromium(['--autoplay-policy=no-user-gesture-required']);
  t.after(() => browser.close());
  const page = (name, before = '') =>
    writeFileSync(join(app, `${name}.html`), before + moduleTag(`${name}/main.js`));

  await t.test('a worker runs it, and downloads under 300 KB', async (t) => {
    const source = `import * as ort from 'onnxruntime-xnnpack'; ${doubled}.then(postMessage);`;
    await bundle({ stdin: inApp(source), splitting: true, outdir: 'worker', entryNames: 'main' });
    const start = `const worker = new Worker('worker/main.js', { type: 'module' });
      globalThis.report = new Promise((resolve) => { worker.onmessage = ({ data }) => resolve({ data }); });`;
    writeFileSync(join(app, 'worker.html'), `<script>${start}</script>`);
    const { url, requests } = await serve(t, app, isolationHeaders);
    assert.deepEqual((await visit(browser, `${url}worker.html`)).data, [2, 4]);
    const files = [...new Set(requests)].filter((path) => path.startsWith('/worker/'));
    const bytes = files.reduce(
      (sum, path) => sum + gzipSync(readFileSync(join(app, path))).length,
      0,
    );
    t.diagnostic(`${bytes} bytes`);
    assert.ok(bytes < 300_000, `${bytes} bytes`);
  });

  await t.test(
    'vad-web runs unchanged through the alias, and finds what it finds on onnxruntime-web',
    async (t) => {
      await bundle({ entryPoints: ['vad.js'], outfile: 'ours/main.js' });
      page('ours');
      const theirs = join(checkout, 'node_modules/onnxruntime-web/dist');
      const alias = {
        name: 'real',
        setup: (bundler) =>
          bundler.onResolve({ filter: /^onnxruntime-web/ }, () => ({
            path: join(theirs, 'ort.wasm.bundle.min.mjs'),
          })),
      };
      await bundle({ entryPoints: ['vad.js'], outfile: 'theirs/main.js', plugins: [alias] });
      for (const file of ['ort-wasm-simd-threaded.wasm', 'ort-wasm-simd-threaded.mjs'])
        cpSync(join(theirs, file), join(app, 'theirs', file));
      page('theirs', '<script>wasmPaths = "/theirs/"</script>');
      const { url, requests } = await serve(t, app);
      const ours = await visit(browser, `${url}ours.html`);
      assert.equal(ours.error, undefined);
      assert.deepEqual(
        requests.filter((path) => path.endsWith('.wasm')),
        [],
      );
      assert.ok(ours.heard && ours.found.length > 0);
      assert.deepEqual(ours.found, (await visit(browser, `${url}theirs.html`)).found);
    },
  );
});
