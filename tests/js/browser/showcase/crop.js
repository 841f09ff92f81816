// The crop that Upscale takes of a larger picture, and the overview that moves it.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { plain, visit } from './visit.js';

/** A black picture, with each `[colour, left, top, width, height]` drawn on it. */
async function blocks(width, height, areas) {
  const layers = areas.map(async ([colour, left, top, ...size]) => {
    return { input: await plain(...size, colour).toBuffer(), left, top };
  });
  return plain(width, height, 'black').composite(await Promise.all(layers));
}

const firstRow = ({ data, width }) =>
  Array.from({ length: width }, (_, x) => data.slice(4 * x, 4 * x + 3));

test('crops enough of a 12-megapixel photo to recognise, and says how to move it', async (t) => {
  const { page, text, result, open, pixelsOf } = await visit(t);
  const stripe = ['white', 2000, 0, 224, 3000];
  await open('large.jpg', (await blocks(4000, 3000, [stripe, ['blue', 0, 0, 1000, 800]])).jpeg());
  await page.click('[value=upscale]');
  await result(/896×672 crop of 4000×3000, reduced · 128×96 to 512×384/);
  const white = firstRow(await pixelsOf('.before')).filter(([red]) => red > 127).length;
  assert.ok(Math.abs(white - 512 / 4) <= 2, `${white} white pixels`);
  const marker = await (await page.$('#overview span')).boundingBox();
  assert.ok(marker.width > 30 && marker.height > 20, JSON.stringify(marker));
  await text('#crop-hint', /To move the crop, click the small picture/);

  await page.click('#overview', { offset: { x: 8, y: 8 } });
  await result(/crop/);
  assert.ok(firstRow(await pixelsOf('.before')).every(([red, , blue]) => red < 9 && blue > 246));
});

test('arrow keys move the crop back from an edge that they ran into', async (t) => {
  const { page, result, open, pixelsOf } = await visit(t);
  await open('strip.png', await blocks(640, 4, [['blue', 128, 0, 128, 4]]));
  await page.click('[value=upscale]');
  await result(/128×4 crop of 640×4 · 128×4 to 512×16/);
  // The presses come faster than the results, as they do from a key that is held.
  await page.$eval('#overview', (overview) => {
    for (const key of [...Array(12).fill('ArrowRight'), ...Array(3).fill('ArrowLeft')]) {
      overview.dispatchEvent(new KeyboardEvent('keydown', { key }));
    }
  });
  await result(/crop/);
  assert.ok(firstRow(await pixelsOf('.before')).every(([, , blue]) => blue === 255));
});

test('the overview of an earlier photo does not move the crop of a new one', async (t) => {
  const { page, text, result, open, until, pixelsOf } = await visit(t);
  await open('old.png', plain(640, 4, 'red'));
  await page.click('[value=upscale]');
  await result(/crop of 640×4/);
  await page.focus('#overview');
  await page.evaluate(() => {
    const [worker] = watched.workers;
    worker.postMessage = (...message) => {
      delete worker.postMessage;
      globalThis.release = () => worker.postMessage(...message);
    };
  });
  await open('new.png', await blocks(600, 4, [['blue', 236, 0, 128, 4]]));
  await until(() => globalThis.release);
  await text('#status', /Running ESRGAN/);
  await page.keyboard.press('ArrowLeft');
  const { x, y, height } = await (await page.$('#overview canvas')).boundingBox();
  await page.mouse.click(x + 5, y + height / 2);
  await page.evaluate(() => globalThis.release());
  await result(/crop of 600×4/);
  assert.ok(firstRow(await pixelsOf('.before')).every(([, , blue]) => blue === 255));
});
