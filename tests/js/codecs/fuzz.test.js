// The C layer of tfjs-node's codecs and its libraries, under ASan, on damaged files.
// TFX_SEED=n runs one case alone, and TFX_CASES=n runs that many.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import sharp from 'sharp';
import { compile } from '../../../scripts/lib/cmake.js';
import { configureCodecs } from '../../../scripts/lib/codecs.js';
import { drawnImages } from '../support/drawn-images.js';
import { runNode } from '../support/node-process.js';

const { TFX_SEED, TFX_CASES = TFX_SEED ? 1 : 4000 } = process.env;

const folder = await configureCodecs({ sanitized: true });
await compile(folder, ['fuzz']);

const drawn = drawnImages();
const progressive = drawn
  .filter(({ name }) => name.startsWith('PNG RGB 8'))
  .map(async ({ bytes }) => ({
    name: 'JPEG',
    bytes: await sharp(bytes).jpeg({ progressive: true }).toBuffer(),
  }));
const images = [...drawn, ...(await Promise.all(progressive))];

for (const format of ['JPEG', 'PNG', 'GIF', 'BMP']) {
  test(`a damaged ${format} gives pixels or a message, leaks nothing, and harms no later file`, async () => {
    mkdirSync(join(folder, format), { recursive: true });
    const files = images
      .filter(({ name }) => name.startsWith(format))
      .map(({ bytes }, index) => {
        const file = join(folder, format, String(index));
        writeFileSync(file, bytes);
        return file;
      });
    const { result } = await runNode([
      join(folder, 'fuzz/fuzz.cjs'),
      TFX_SEED ?? 0,
      TFX_CASES,
      ...files,
    ]);
    // Damage that always failed at the first check, or never mattered, would test little.
    if (!TFX_SEED) assert.ok(Math.min(result.accepted, result.refused) > TFX_CASES / 20);
  });
}
