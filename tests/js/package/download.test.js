import assert from 'node:assert/strict';
import { test } from 'node:test';
import { binaryFile, bundle, gzippedKilobytes } from '../../../common/download.js';
import { binaryNames } from '../../../scripts/lib/binaries.js';

const mostKilobytes = 220;

for (const name of binaryNames) {
  test(`a page downloads under ${mostKilobytes} KB with separate files and ${name}`, async () => {
    const { script } = await bundle('tfjs-backend-xnnpack/external');
    const size = gzippedKilobytes([...script, binaryFile(name)]);
    assert.ok(size < mostKilobytes, `it is ${size} KB gzipped`);
  });
}
