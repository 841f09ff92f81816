// The specs of tfjs-core that reach kernels or pixels, and that it declares only in a browser.
import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { launchChromium, serve } from '../support/browser.js';

const specCount = 30;
const suites = '^(fromPixels|draw on canvas context|rotateWithOffset) |^depthToSpace .*NCHW';
const support = fileURLToPath(new URL('../support', import.meta.url));
const folder = fileURLToPath(new URL('../../../build/pixel-specs', import.meta.url));

const entry = `
  export { runSpecs } from './core-specs.js';
  import 'tfjs-backend-xnnpack';
`;

test("tfjs-core's pixel specs pass in Chromium", async (t) => {
  await build({
    stdin: { contents: entry, resolveDir: support },
    outfile: join(folder, 'specs.js'),
    bundle: true,
    globalName: 'specs',
    ignoreAnnotations: true,
    define: { global: 'globalThis' },
    external: ['fs', 'path', 'worker_threads'],
    logLevel: 'error',
  });
  await writeFile(join(folder, 'index.html'), '<body><script src="specs.js"></script></body>');
  const { url } = await serve(t, folder);
  const browser = await launchChromium(['--autoplay-policy=no-user-gesture-required']);
  t.after(() => browser.close());
  const page = await browser.newPage();
  await page.goto(url);

  for (const relaxed of [true, false]) {
    await page.reload();
    const outcome = await page.evaluate(
      (flags, pattern) => globalThis.specs.runSpecs(flags, new RegExp(pattern)),
      { WASM_HAS_RELAXED_SIMD_SUPPORT: relaxed },
      suites,
    );
    assert.deepEqual(outcome, { passed: specCount, failures: [] });
  }
});
