// The showcase as a visitor uses it. faults.js has what can go wrong.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';
import sharp from 'sharp';
import { samples } from '../../../../examples/web/page/samples.js';
import { plain, visit } from './visit.js';

const photos = new URL('../../../../node_modules/tabler-ui/dist/demo/photos/', import.meta.url);
const wholePhoto = (task) => sharp(fileURLToPath(new URL(samples[task].file, photos)));
const groupPhoto = (number) =>
  sharp(fileURLToPath(import.meta.resolve(`@vladmandic/face-api/demo/sample${number}.jpg`)));

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const meanDifference = (a, b) => mean(a.map((value, i) => Math.abs(value - b[i])));

/** The mean square of the steps between neighbours, which blur lowers and blocks raise. */
const sharpness = ({ data }) => mean(data.slice(4).map((value, i) => (value - data[i]) ** 2));

test('finds the pose by keyboard, and the people in wide and tall photos', async (t) => {
  const { page, result, open, pixelsOf } = await visit(t);
  await page.focus('[value=segment]');
  await page.keyboard.press('ArrowRight');
  await result(/1 person, 1[5-7] joints/);

  const wide = { left: 0, top: 480, width: 1500, height: 500 };
  await open('wide.jpg', wholePhoto('segment').extract(wide));
  await result(/2 people/);
  await page.click('[value=segment]');
  const [, percent] = await result(/people cover (\d+)%/);
  assert.ok(percent > 15 && percent < 35, `${percent}%`);

  await page.click('[value=pose]');
  await open(
    'tall.jpg',
    wholePhoto('pose').extract({ left: 580, top: 0, width: 333, height: 1000 }),
  );
  await result(/1 person, 1[5-7] joints/);
  // The man's shoulders are at y = 495 and his hips at 650, and the yellow box joins them.
  const { data, width } = await pixelsOf('.after');
  const isYellow = (i) => data[i] === 0xff && data[i + 1] === 0xd1 && data[i + 2] === 0x66;
  const rows = [...data.keys()].filter(isYellow).map((i) => Math.floor(i / 4 / width));
  assert.ok(
    Math.abs(rows[0] - 505) < 30 && Math.abs(rows.at(-1) - 655) < 30,
    `${[rows[0], rows.at(-1)]}`,
  );
});

test('finds the person in upright close portraits', async (t) => {
  const { page, result, open } = await visit(t);
  await page.click('[value=pose]');
  await result(/1 person/);
  for (const [sample, left, top, width, height] of [
    [6, 60, 300, 600, 1066],
    [6, 560, 200, 560, 1000],
    [1, 200, 180, 560, 1000],
    [2, 1280, 0, 600, 1066],
    [3, 1000, 100, 500, 900],
    [5, 120, 750, 480, 640],
  ]) {
    await page.$eval('#caption', (caption) => caption.replaceChildren());
    await open('portrait.jpg', groupPhoto(sample).extract({ left, top, width, height }));
    const [, people, joints] = await result(/(\d) \w+, (\d+) joints/);
    assert.ok(people === '1' && joints >= 5, `sample ${sample}: ${people} with ${joints} joints`);
  }
});

test('upscales the sample visibly better than a smooth stretch', async (t) => {
  const { page, result, pixelsOf } = await visit(t);
  await page.click('[value=upscale]');
  await result(/ESRGAN · 128×96 to 512×384/);
  const [stretch, model] = [await pixelsOf('.before'), await pixelsOf('.after')];
  const { area, width } = samples.upscale;
  const small = await wholePhoto('upscale').extract(area).resize(width).png().toBuffer();
  const cubic = await sharp(small).resize(512).ensureAlpha().raw().toBuffer();
  assert.ok(meanDifference(stretch.data, cubic) < 3, 'the stretch is not a fair one');
  assert.ok(meanDifference(model.data, cubic) < 6, 'the result is another picture');
  assert.ok(sharpness(model) > 2 * sharpness(stretch), `${[model, stretch].map(sharpness)}`);
});

test('shows a half-transparent picture in the same colours on both sides', async (t) => {
  const { page, result, open, pixelsOf } = await visit(t);
  await open('glass.png', plain(24, 16, { r: 200, g: 40, b: 40, alpha: 0.5 }));
  await page.click('[value=upscale]');
  await result(/24×16 to 96×64/);
  for (const side of ['.before', '.after']) {
    const { data } = await pixelsOf(side);
    const channels = [0, 1, 2, 3].map((c) => mean(data.filter((_, i) => i % 4 === c)));
    assert.ok(meanDifference(channels, [227, 147, 147, 255]) < 4, `${side}: ${channels}`);
    assert.equal(channels[3], 255);
  }
});

test('on a phone the page fits, a swipe scrolls it, and a drag moves the divider', async (t) => {
  const viewport = { width: 360, height: 640, isMobile: true, hasTouch: true };
  const { page, result, open, until } = await visit(t, { viewport });
  await open('small.png', plain(32, 24, 'teal'));
  await page.tap('[value=upscale]');
  await result(/32×24 to 128×96/);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);

  async function swipe(right, down) {
    const { x, y, width, height } = await (await page.$('.compare')).boundingBox();
    const [startX, startY] = [x + width / 4, y + height / 2];
    const touch = await page.touchscreen.touchStart(startX, startY);
    for (let step = 1; step <= 8; step++) {
      await touch.move(startX + (right * step) / 8, startY + (down * step) / 8);
    }
    await touch.end();
  }
  const divider = () => page.$eval('.compare input', (input) => input.valueAsNumber);
  await swipe(100, 0);
  const dragged = await divider();
  assert.ok(dragged > 75 && dragged < 90, `${dragged}`);
  await swipe(-20, -150);
  await until(() => scrollY > 50);
  assert.equal(await divider(), dragged);
});

test('the last choice wins over a photo that is slow to open', async (t) => {
  const { page, text, result, open, until, pixelsOf, cameraStates } = await visit(t);
  // Holds back files of this name as a 40-megapixel photo would, until the test lets them go.
  await page.evaluate(() => {
    const decode = createImageBitmap;
    globalThis.createImageBitmap = async (file) => {
      const bitmap = await decode(file);
      if (file.name !== 'slow.png') return bitmap;
      return new Promise((resolve) => {
        globalThis.slow = { bitmap, finish: () => resolve(bitmap) };
      });
    };
  });
  async function openSlowPhoto() {
    await open('slow.png', plain(50, 50, 'red'));
    await text('#status', /Opening “slow.png”/);
    await until(() => globalThis.slow?.bitmap.width === 50);
  }
  async function finishSlowPhoto() {
    await page.evaluate(() => globalThis.slow.finish());
    await until(() => globalThis.slow.bitmap.width === 0);
  }

  await openSlowPhoto();
  await page.evaluate(
    (bytes) => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([new Uint8Array(bytes)], 'pasted.png'));
      dispatchEvent(new ClipboardEvent('paste', { clipboardData }));
    },
    [...(await plain(30, 20, 'blue').toBuffer())],
  );
  await result(/in a worker/);
  await finishSlowPhoto();
  assert.equal((await pixelsOf('.after')).width, 30);

  await openSlowPhoto();
  await page.click('#camera');
  await result(/own thread/);
  await finishSlowPhoto();
  assert.deepEqual(await cameraStates(), ['live']);
});

test('of seven quick changes of task, only the last runs to its end', async (t) => {
  const { page, result, until, workerCount } = await visit(t);
  await page.click('[value=upscale]');
  await until(() => watched.commands.includes('infer upscale'));
  const busyWorker = await page.evaluateHandle(() => [...watched.workers][0]);
  await page.evaluate(() => {
    watched.commands.length = 0;
    for (const task of ['pose', 'upscale', 'segment', 'upscale', 'pose', 'segment']) {
      document.querySelector(`[value=${task}]`).click();
    }
  });
  await result(/people cover/);
  assert.equal(await busyWorker.evaluate((worker) => watched.workers.has(worker)), false);
  assert.equal(await workerCount(), 1);
  assert.deepEqual(await page.evaluate(() => watched.commands), [
    'start tfjs-backend-xnnpack',
    'load segment',
    'infer segment',
  ]);
});

test("segments the camera on the page's thread, then shows the visitor's photo again", async (t) => {
  const { page, text, result, open, pixelsOf, cameraStates } = await visit(t);
  await open('mine.png', plain(30, 20, 'blue'));
  await result(/in a worker/);
  await page.evaluate(() => watched.commands.splice(0));
  await page.click('#camera');
  await result(/on the page’s own thread/);
  await page.$eval('#caption', (caption) => caption.replaceChildren());
  await result(/on the page’s own thread/);
  await text('#pulse', /\d+ frames a second, longest \d+/);
  assert.deepEqual(await page.evaluate(() => watched.commands), []);

  await page.click('#camera');
  await result(/in a worker/);
  assert.equal((await pixelsOf('.after')).width, 30);
  assert.deepEqual(await cameraStates(), ['ended']);
  assert.equal(await page.$eval('#pulse', (pulse) => pulse.checkVisibility()), false);
});

test('races three backends by name on equal threads, and pauses the camera', async (t) => {
  const { page, text, result, workerCount } = await visit(t);
  await page.click('#camera');
  await result(/own thread/);
  const workersBefore = await workerCount();
  await page.focus('#start-race');
  await page.keyboard.press('Enter');
  await text('#status', /The camera is paused/);
  await text('#verdict', /Running MediaPipe Selfie on tfjs-backend-cpu/);
  await text('#verdict', /[\d.]+× the speed of tfjs-backend-wasm, with \d threads? each/);
  await text('#verdict', /Without jit: [\d.]+×/);
  for (const backend of ['xnnpack with jit', 'xnnpack', 'wasm', 'cpu']) {
    await text(`[data-backend="tfjs-backend-${backend}"]`, /[\d.]+ ms[^·]+· \d thread/);
  }
  assert.equal(await page.$eval('progress', ({ position }) => position), 1);
  await result(/own thread/);
  assert.equal(await workerCount(), workersBefore);
});
