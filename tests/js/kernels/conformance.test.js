// tfjs-core's own suite. TFX_FILTER=regex runs only the specs whose names match.
import assert from 'node:assert/strict';
import { rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Socket } from 'node:net';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { flags, startBackend } from '../support/settings.js';

/** Of 4,225. core-specs.js lists the others. */
const specCount = 4209;
const { TFX_FILTER = '' } = process.env;
const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** Bun's test runner binds these names to its own functions, unless they are read from globalThis. */
const jasmineNames =
  'describe xdescribe it xit expect beforeAll beforeEach afterAll afterEach'.split(' ');

async function loadSpecs() {
  // Several settings may run this file at once.
  const outfile = pathOf(`../../../build/core-specs-${process.pid}.cjs`);
  await build({
    entryPoints: [pathOf('../support/core-specs.js')],
    outfile,
    bundle: true,
    platform: 'node',
    ignoreAnnotations: true,
    define: Object.fromEntries(jasmineNames.map((name) => [name, `globalThis.${name}`])),
    logLevel: 'error',
  });
  const specs = createRequire(import.meta.url)(outfile);
  rmSync(outfile);
  return specs;
}

function forbidNetwork() {
  const refuse = () => assert.fail('a spec used the network');
  globalThis.fetch = refuse;
  Socket.prototype.connect = refuse;
}

test("tfjs-core's specs pass", async (t) => {
  const { tf, runSpecs } = await loadSpecs();
  forbidNetwork();
  await startBackend(tf);
  assert.equal(tf.backend().floatPrecision(), 32, 'less precision would loosen every spec');
  for (const method of ['log', 'warn']) t.mock.method(console, method, () => {});

  const { passed, failures } = await runSpecs(flags, new RegExp(TFX_FILTER));

  t.diagnostic(`${passed} passed, ${failures.length} failed`);
  assert.ok(failures.length === 0, failures.join('\n'));
  if (TFX_FILTER) assert.ok(passed > 0, 'no spec matches TFX_FILTER');
  else assert.equal(passed, specCount);
});
