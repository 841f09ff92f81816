// The packed tarball in browsers, through each bundler and through none.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import * as esbuild from 'esbuild';
import * as vite from 'vite';
import webpack from 'webpack';
import { isolationHeaders, launchChromium, launchFirefox, serve } from '../support/browser.js';
import { codeUnder } from '../support/doc-steps.js';
import { appWithTarball, assertRan } from '../support/installed-app.js';
import { classic, moduleTag, visit } from '../support/pages.js';

const app = await appWithTarball();
const installed = join(app, 'node_modules/tfjs-backend-xnnpack');
const chromium = await launchChromium();
after(() => chromium.close());

const policy = (scripts) => ({ 'Content-Security-Policy': `${scripts}; worker-src 'self'` });
const strictPolicy = policy("script-src 'self' 'wasm-unsafe-eval'");

const filesBelow = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((file) => /\.(js|wasm)$/.test(file))
    .map((file) => readFileSync(join(folder, file), 'latin1'));

/** Checks that a bundle has two binaries, each in a file that also has XNNPACK's licence. */
function assertCarriesTwoBinaries(folder) {
  const counts = filesBelow(folder).map((text) => {
    const count = text.match(/AGFzbQ[\w+/]{1000}|^\0asm/g)?.length ?? 0;
    if (count > 0)
      assert.ok(/For XNNPACK software.*Copyright 2019 Google/s.test(text), 'no licence');
    return count;
  });
  assert.equal(
    counts.reduce((sum, count) => sum + count),
    2,
  );
}

/** Writes NAME/index.html, and returns the folder. */
function site(name, ...tags) {
  const folder = join(app, name);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'index.html'), `<!doctype html>${tags.join('')}`);
  return folder;
}

async function bundle(outdir, entries, options) {
  await esbuild.build({
    absWorkingDir: app,
    entryPoints: entries,
    bundle: true,
    outdir,
    ...options,
  });
  return outdir;
}

async function visitSite(t, folder, headers, browser = chromium) {
  const { url, requests } = await serve(t, folder, headers);
  return { ...(await visit(browser, url)), requests };
}

const split = { format: 'esm', splitting: true };
const bundled = await bundle(site('esbuild', moduleTag('page.js')), ['page.js'], split);
const binariesOf = ({ requests }) => requests.filter((path) => /relaxed|simd128/.test(path));

test('esbuild, on one thread where the page is not isolated', async (t) => {
  const report = await visitSite(t, bundled);
  assertRan(report, { threads: 1 });
  assert.equal(report.variant, 'relaxed-simd');
  assert.equal(binariesOf(report).length, 1);
});

test('esbuild, with threads on an isolated page', async (t) => {
  const report = await visitSite(t, bundled, isolationHeaders);
  assertRan(report, { threads: 2 });
  assert.equal(binariesOf(report).length, 1);
});

test('esbuild, as a minified IIFE', async (t) => {
  const folder = await bundle(site('iife', classic('page.js')), ['page.js'], { minify: true });
  assertRan(await visitSite(t, folder, isolationHeaders), { threads: 2 });
  assertCarriesTwoBinaries(folder);
});

for (const entry of ['page.js', 'page-external.js']) {
  test(`Vite builds ${entry}`, async (t) => {
    const root = site(`vite-${entry}`, moduleTag(`../${entry}`));
    await vite.build({ root, logLevel: 'error' });
    assertRan(await visitSite(t, join(root, 'dist'), isolationHeaders), { threads: 2 });
    assertCarriesTwoBinaries(join(root, 'dist'));
  });

  test(`webpack builds ${entry}`, async (t) => {
    const path = site(`webpack-${entry}`, classic('main.js'));
    const stats = await promisify(webpack)({
      mode: 'production',
      context: app,
      entry: `./${entry}`,
      output: { path },
      performance: false,
      optimization: { minimize: false },
    });
    assert.equal(stats.toString('errors-warnings'), 'webpack compiled successfully');
    assertRan(await visitSite(t, path, isolationHeaders), { threads: 2 });
    assertCarriesTwoBinaries(path);
  });
}

test('a worker that Vite builds with its defaults', async (t) => {
  const root = site('vite-worker', moduleTag('../page-with-worker.js'));
  await vite.build({ root, logLevel: 'error' });
  assertRan(await visitSite(t, join(root, 'dist'), isolationHeaders), { threads: 2 });
  assertCarriesTwoBinaries(join(root, 'dist'));
});

async function visitDevServer(t, entry, options) {
  const server = await vite.createServer({
    root: site('.', moduleTag(entry)),
    cacheDir: `.vite-${entry}`,
    logLevel: 'error',
    optimizeDeps: { entries: 'index.html' },
    server: { host: '127.0.0.1', port: 0, watch: null },
    ...options,
  });
  t.after(() => server.close());
  await server.listen();
  return visit(chromium, server.resolvedUrls.local[0]);
}

test("Vite's dev server", async (t) => {
  assertRan(await visitDevServer(t, 'page.js'));
});

test("separate files, served as the docs say, with esbuild and Vite's dev server", async (t) => {
  const folder = site('separate', moduleTag('page-separate.js'));
  for (const file of readdirSync(join(installed, 'dist')).filter((f) => f.endsWith('.wasm'))) {
    cpSync(join(installed, 'dist', file), join(folder, 'assets/wasm', file));
  }
  writeFileSync(join(app, 'set-paths.js'), codeUnder('docs/bundlers.md', 'Separate files', 'js'));
  const imports = "import './set-paths.js'; import './page-external.js';";
  writeFileSync(join(app, 'page-separate.js'), imports);
  assertRan(await visitSite(t, await bundle(folder, ['page-separate.js'], split)));
  assertRan(await visitDevServer(t, 'page-separate.js', { publicDir: folder }));
});

const { jsdelivr, unpkg } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
for (const script of [unpkg, 'dist/tf-backend-wasm.js', 'dist/tf-backend-wasm.min.js']) {
  test(`${script} in a script tag after tf.min.js`, async (t) => {
    assert.equal(jsdelivr, unpkg);
    const tags = codeUnder('docs/bundlers.md', 'Script tag', 'html');
    const folder = site('script-tag', tags, moduleTag('page-script-tag.js'));
    await bundle(folder, ['page-script-tag.js']);
    cpSync(join(app, 'node_modules/@tensorflow/tfjs/dist/tf.min.js'), join(folder, 'tf.min.js'));
    cpSync(join(installed, script), join(folder, 'tf-backend-xnnpack.min.js'));
    assertRan(await visitSite(t, folder, isolationHeaders), { threads: 2 });
  });
}

test('a module web worker, isolated or not', async (t) => {
  const folder = site('web-worker', moduleTag('page-with-worker.js'));
  await bundle(folder, ['page-with-worker.js', 'worker.js'], split);
  assertRan(await visitSite(t, folder), { threads: 1 });
  assertRan(await visitSite(t, folder, isolationHeaders), { threads: 2 });
});

test('a strict content security policy, isolated or not', async (t) => {
  for (const headers of [strictPolicy, { ...strictPolicy, ...isolationHeaders }]) {
    const report = await visitSite(t, bundled, headers);
    assertRan(report, { threads: 1 });
    assert.equal(binariesOf(report).length, 1);
  }
});

test('a policy that forbids WebAssembly is named as the cause', async (t) => {
  const { error } = await visitSite(t, bundled, policy("script-src 'self'"));
  assert.match(error, /could not start: .* add 'wasm-unsafe-eval'/s);
});

test('Firefox, isolated or not, and under the strict policy', async (t) => {
  const firefox = await launchFirefox();
  t.after(() => firefox.close());
  const visitWith = (headers) => visitSite(t, bundled, headers, firefox);
  assertRan(await visitWith({}), { threads: 1 });
  assertRan(await visitWith(isolationHeaders), { threads: 2 });
  assertRan(await visitWith({ ...strictPolicy, ...isolationHeaders }), { threads: 1 });
});
