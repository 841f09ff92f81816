// transformers.js, unchanged, on our tarball as the docs install it, beside its own runtime.
import assert from 'node:assert/strict';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { build } from 'esbuild';
import { relativeDistance } from '../../../common/onnx/tensors.js';
import { isolationHeaders, launchChromium, serve } from '../support/browser.js';
import { codeUnder } from '../support/doc-steps.js';
import { checkout, execute, runNode } from '../support/node-process.js';
import { moduleTag, visit } from '../support/pages.js';
import { speech, writeModels } from './models.js';

const doc = 'docs/transformers.md';
const folder = realpathSync(mkdtempSync(join(tmpdir(), 'xnnpack-transformers-')));
after(() => rmSync(folder, { recursive: true }));
const [ours, theirs, models] = ['ours', 'theirs', 'models'].map((name) => join(folder, name));
const env = {
  ...process.env,
  npm_config_legacy_peer_deps: 'false',
  npm_config_audit: 'false',
  npm_config_pack_destination: ours,
  ORT_DISABLE_TELEMETRY: '1',
};
const timeout = 600_000;

async function install(app, manifest) {
  cpSync(join(checkout, 'tests/js/transformers/app'), app, { recursive: true });
  writeFileSync(join(app, 'package.json'), JSON.stringify({ type: 'module', ...manifest }));
  await execute('npm', ['install', '--ignore-scripts'], { cwd: app, env, timeout });
}

mkdirSync(ours);
await execute('sh', ['-ec', codeUnder(doc, 'Install', 'sh')], { env, timeout });
const manifest = JSON.parse(codeUnder(doc, 'Install', 'json'));
const library = '@huggingface/transformers';
await install(ours, manifest);
await install(theirs, { dependencies: { [library]: manifest.dependencies[library] } });
await writeModels(models);
const wave = await speech();

const call = (path, choices) => `runTasks(...${JSON.stringify([path, choices, wave])})`;

async function inNode(app, choices) {
  const source = `import { runTasks } from './tasks.js';
    console.log(JSON.stringify(await ${call(models, choices)}));`;
  writeFileSync(join(app, 'main.js'), source);
  return (await runNode(['main.js'], { cwd: app, env, timeout })).result;
}

const inFloats = ['minilm', 'smollm', 'whisper', 'direction'].map((model) => [model, 'fp32']);
const [vectors, answers, transcript, classes, roundedVectors] = await inNode(theirs, [
  ...inFloats,
  ['minilm', 'q8'],
]);

function assertSameInFloats(results) {
  assert.ok(relativeDistance(results[0], vectors) < 1e-4);
  assert.deepEqual(results.slice(1, 3), [answers, transcript]);
  for (const [at, { label, score }] of classes.entries()) {
    assert.equal(results[3][at].label, label);
    assert.ok(Math.abs(results[3][at].score - score) < 1e-4);
  }
}

function assertNearIn8Bits([embeddings, text]) {
  const [own, allowed] = [embeddings, roundedVectors].map((each) =>
    relativeDistance(each, vectors),
  );
  assert.ok(own < 1.25 * allowed, `${own} is further than ${allowed}`);
  assert.match(text, /sleeping in the house/);
}

test('the models make sense on their own runtime', (t) => {
  t.diagnostic(JSON.stringify({ answers, transcript, classes }));
  assert.match(answers[0], /Paris/);
  assert.match(transcript, /sleeping in the house/);
});

test('no other runtime is installed', () => {
  const others = (app) =>
    readdirSync(join(app, 'node_modules'), { recursive: true }).filter((file) =>
      /ort-wasm.*\.wasm|onnxruntime_binding/.test(file),
    );
  assert.deepEqual(others(ours), []);
  assert.notDeepEqual(others(theirs), []);
});

test('in Node, four tasks give the same in float32, and two nearly the same in 8 bits', async () => {
  const results = await inNode(ours, [...inFloats, ['minilm', 'q8'], ['whisper', 'q8']]);
  assertSameInFloats(results);
  assertNearIn8Bits(results.slice(inFloats.length));
});

test('so they do in a bundled page, which fetches no other runtime', async (t) => {
  const choices = [...inFloats, ['minilm'], ['whisper']];
  const contents = `import { runTasks } from './tasks.js';
    globalThis.report = ${call('/models/', choices)}.then((results) => ({ results }));`;
  const outdir = join(folder, 'page');
  await build({
    stdin: { contents, resolveDir: ours },
    bundle: true,
    splitting: true,
    format: 'esm',
    outdir,
  });
  writeFileSync(join(folder, 'index.html'), moduleTag('page/stdin.js'));
  const browser = await launchChromium();
  t.after(() => browser.close());
  // With this policy, a request to any other host fails in the page.
  const headers = { ...isolationHeaders, 'Content-Security-Policy': "connect-src 'self'" };
  const { url, requests } = await serve(t, folder, headers);
  const { error, results } = await visit(browser, `${url}index.html`);
  assert.equal(error, undefined);
  assertSameInFloats(results);
  assertNearIn8Bits(results.slice(inFloats.length));
  assert.deepEqual(
    requests.filter((path) => /\.wasm$|ort-/.test(path)),
    [],
  );
  assert.ok(requests.includes('/models/minilm/onnx/model_quantized.onnx'));
});
