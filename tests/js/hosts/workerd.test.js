// The docs' step for edge runtimes, in the runtime of Cloudflare Workers.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { codeUnder } from '../support/doc-steps.js';
import { assertRan } from '../support/installed-app.js';
import { checkout } from '../support/node-process.js';
import { serveWorker } from '../support/workerd.js';

const source = {
  contents: `${codeUnder('docs/bundlers.md', 'Edge runtimes', 'js')}
    export default (await import('./worker.js')).default;`,
  resolveDir: join(checkout, 'tests/js/hosts'),
};

const hosts = {
  'with no Node API and no MessageChannel': { date: '2024-01-01' },
  'with a MessageChannel alone': { date: '2026-01-01' },
  "with a few of Node's modules": { date: '2025-01-01', flags: ['nodejs_compat'] },
  "with all of Node's modules, some of them stubs": { date: '2026-12-01' },
};

for (const [name, compatibility] of Object.entries(hosts)) {
  test(`a worker ${name}`, { timeout: 120_000 }, async (t) => {
    const url = await serveWorker(t, source, compatibility);
    async function get(path) {
      const response = await fetch(url + path, { signal: t.signal });
      assert.equal(response.status, 200, path);
      return response.json();
    }

    await t.test('computes while it starts up', async () => {
      const { report, longRead } = await get('startup');
      assertRan(report, { threads: 1 });
      assert.deepEqual(longRead, [800]);
    });

    await t.test('answers each of many overlapping requests', async () => {
      const sides = [700, 3, 701, 400, 702, 64];
      assert.deepEqual(
        await Promise.all(sides.map((side) => get(`product/${side}`))),
        sides.map((side) => [side]),
      );
    });

    await t.test('goes on after requests that left work and reads behind', async () => {
      for (const route of ['unread', 'abandoned', 'abandoned', 'unread']) {
        await get(`${route}/800`);
        assert.deepEqual(await get('product/703'), [703]);
      }
    });

    await t.test('serves other requests during a long read', async () => {
      let isDone = false;
      const long = get('long/2000').finally(() => {
        isDone = true;
      });
      let seen = 0;
      while (!isDone && seen === 0) seen = await get('longReads');
      assert.deepEqual([await long, seen], [[2000], 1]);
    });
  });
}
