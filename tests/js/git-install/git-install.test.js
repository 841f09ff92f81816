// Builds the latest commit from nothing, which takes minutes: `npm test -- git-install`.
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { assertRan, createApp, install } from '../support/installed-app.js';
import { checkout, runNode } from '../support/node-process.js';

const app = createApp();

test('installing from git builds the package, and it runs', async () => {
  await install(app, `git+${pathToFileURL(checkout)}`, { timeout: 1_800_000 });
  const { result } = await runNode(['node.js', 'tfjs-backend-xnnpack'], { cwd: app });
  assertRan(result, { threads: 2 });
});
