// The packed tarball in browsers, through each bundler and through none.
import assert from 'node:assert/strict';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { promisify } from 'node:util';
import * as esbuild from 'esbuild';
import * as vite from 'vite';
import webpack from 'webpack';
import { isolationHeaders, launchChromium, launchFirefox, serve } from '../support/browser.js';
import { appWithTarball, assertRan } from '../support/installed-app.js';

const app = await appWithTarball();
const chromium = await launchChromium();
after(() => chromium.close());

const policy = (scripts) => ({ 'Content-Security-Policy': `${scripts}; worker-src 'self'` });
const strictPolicy = policy("script-src 'self' 'wasm-unsafe-eval'");
const classic = (source) => `<script src="${source}"></script>`;
const moduleTag = (source) => `<script type="module" src="${source}"></script>`;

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

/** Returns the page's report, with all that it wrote to the console. */
async function visit(url, browser = chromium) {
  const page = await browser.newPage();
  const messages = [];
  page.on('console', (message) => messages.push(message.text()));
  page.on('pageerror', (error) => messages.push(error.message));
  try {
    await page.goto(url, { timeout: 120_000 });
    const report = await page.evaluate(() => globalThis.report ?? { error: 'no script ran' });
    return { ...report, error: report.error && [report.error, ...messages].join('\n') };
  } finally {
    await page.close();
  }
}

async function visitSite(t, folder, headers, browser) {
  const { url, requests } = await serve(t, folder, headers);
  return { ...(await visit(url, browser)), requests };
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
});

for (const entry of ['page.js', 'page-external.js']) {
  test(`Vite builds ${entry}`, async (t) => {
    const root = site(`vite-${entry}`, moduleTag(`../${entry}`));
    await vite.build({ root, logLevel: 'error' });
    assertRan(await visitSite(t, join(root, 'dist'), isolationHeaders), { threads: 2 });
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
  });
}

test("Vite's dev server", async (t) => {
  const root = site('.', moduleTag('page.js'));
  const server = await vite.createServer({
    root,
    logLevel: 'error',
    optimizeDeps: { entries: 'index.html' },
    server: { host: '127.0.0.1', port: 0, watch: null },
  });
  t.after(() => server.close());
  await server.listen();
  assertRan(await visit(server.resolvedUrls.local[0]));
});

test('a script tag after tf.min.js', async (t) => {
  const installed = join(app, 'node_modules/tfjs-backend-xnnpack');
  const { jsdelivr, unpkg } = JSON.parse(readFileSync(join(installed, 'package.json'), 'utf8'));
  assert.equal(jsdelivr, unpkg);
  const scripts = [classic('tf.min.js'), classic('wasm.js'), moduleTag('page-script-tag.js')];
  const folder = await bundle(site('script-tag', ...scripts), ['page-script-tag.js']);
  cpSync(join(app, 'node_modules/@tensorflow/tfjs/dist/tf.min.js'), join(folder, 'tf.min.js'));
  cpSync(join(installed, unpkg), join(folder, 'wasm.js'));
  assertRan(await visitSite(t, folder, isolationHeaders), { threads: 2 });
});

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
