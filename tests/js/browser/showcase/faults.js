// Whatever fails or hangs, the showcase names it, shows a true state and lets the visitor go on.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { answer, fail, hang, plain, siteFile, visit } from './visit.js';

test('names each part of the first result that does not load, and tries again', async (t) => {
  const parts = [
    [/^\/photos\//, /Loading the sample photo failed: photos\/segment.png gave status 503/],
    [/^\/worker.js/, /Starting tfjs-backend-xnnpack failed: worker.js did not load/],
    [/^\/(relaxed|simd128)-/, /Starting tfjs-backend-xnnpack failed: its WebAssembly did not load/],
    [/selfie.json/, /Loading MediaPipe Selfie .*failed: .*selfie.json/],
    [/selfie.bin/, /Loading MediaPipe Selfie .*failed: .*selfie.bin gave status 503/],
  ];
  const faults = new Map(parts.map(([pattern]) => [pattern, fail]));
  const { page, text, result, workerCount, stageState } = await visit(t, { faults });
  for (const [pattern, message] of parts) {
    await text('#message', message);
    assert.equal(await stageState(), 'empty');
    assert.equal(await workerCount(), 0);
    faults.delete(pattern);
    await page.click('#message button');
  }
  await result(/people cover [1-9]/);
  assert.ok(await page.$eval('#message', ({ hidden }) => hidden));
});

test('a model that hangs can be cancelled, and times out if it is not', async (t) => {
  const { page, faults, text, result, wait, workerCount } = await visit(t);
  faults.set(/movenet/, hang);
  await page.click('[value=pose]');
  await text('#status', /Loading MoveNet MultiPose/);
  await page.click('#status button');
  await text('#message', /cancelled/);
  assert.equal(await workerCount(), 0);

  await page.click('#message button');
  await text('#status', /Loading MoveNet MultiPose/);
  await wait(30);
  await text('#message', /Loading MoveNet MultiPose .*failed: there was no answer in 30 seconds/);

  faults.clear();
  await page.click('#message button');
  await result(/1 person/);
});

test('weights that are refused, replaced or cut off are named, with the cause', async (t) => {
  const { page, faults, text } = await visit(t);
  const cutOff = (response) =>
    response.writeHead(200, { 'Content-Length': 4096 }).write('1234', () => response.destroy());
  for (const [task, fault, message] of [
    ['pose', answer(404), /movenet-multipose.bin gave status 404/],
    ['upscale', answer(500), /shard1of1.bin gave status 500/],
    ['pose', answer(200, { 'Content-Type': 'text/html' }), /multipose.bin gave a web page/],
    ['upscale', cutOff, /shard1of1.bin did not arrive/],
  ]) {
    faults.clear();
    faults.set(/\.bin$/, fault);
    await page.click(`[value=${task}]`);
    await text('#message', message);
  }
});

test('a slow download shows its progress, and takes as long as it needs', async (t) => {
  const { page, faults, text, result, wait } = await visit(t);
  const [photo, weights] = ['photos/pose.png', 'models/movenet-multipose.bin'].map((path) => ({
    path,
    response: new Promise((resolve) => faults.set(new RegExp(path), resolve)),
  }));
  await page.click('[value=pose]');
  for (const { path, response: pending } of [photo, weights]) {
    const [bytes, response] = await Promise.all([siteFile(path), pending]);
    const megabytes = (count) => (count / 1e6).toFixed(1);
    response.writeHead(200, { 'Content-Length': bytes.length });
    const piece = Math.floor(bytes.length / 4);
    for (const sent of [piece, 2 * piece, 3 * piece]) {
      response.write(bytes.subarray(sent - piece, sent));
      await text('#status', new RegExp(`… ${megabytes(sent)} of ${megabytes(bytes.length)}.MB`));
      await wait(20);
    }
    response.end(bytes.subarray(3 * piece));
  }
  await result(/1 person/);
});

test('a script that is slow to arrive is named, and waited for', async (t) => {
  const faults = new Map();
  const pending = new Promise((resolve) => faults.set(/worker.js/, resolve));
  const { text, result, wait } = await visit(t, { faults });
  const response = await pending;
  await wait(30);
  await text('#status', /Starting tfjs-backend-xnnpack… Still waiting/);
  faults.clear();
  response.writeHead(307, { Location: '/worker.js', 'Cache-Control': 'no-store' }).end();
  await result(/people cover/);
});

test("Cancel at the camera's prompt, or before its first picture, shows my photo again", async (t) => {
  const { page, faults, text, result, open, until, pixelsOf, isCameraPressed } = await visit(t);
  await open('mine.png', plain(30, 20, 'blue'));
  await result(/cover 0%/);
  async function cancelAt(status) {
    await page.click('#camera');
    await text('#status', status);
    await page.click('#status button');
    await result(/in a worker/);
    assert.equal((await pixelsOf('.after')).width, 30);
    assert.equal(await isCameraPressed(), false);
  }
  faults.set(/commands.js/, hang);
  await cancelAt(/Starting tfjs-backend-xnnpack/);

  await page.evaluate(() => {
    const { getUserMedia } = navigator.mediaDevices;
    navigator.mediaDevices.getUserMedia = (constraints) =>
      new Promise((resolve) => {
        globalThis.allow = () => resolve(getUserMedia(constraints));
      });
  });
  await cancelAt(/Starting the camera/);
  // The prompt is still open, and a late yes must not leave the camera's light on.
  await page.evaluate(() => globalThis.allow());
  await until(() => watched.tracks.map((track) => track.readyState).join() === 'ended,ended');
});

test('a file that is no image is refused by name, and the camera goes on', async (t) => {
  const { page, text, result, cameraStates } = await visit(t);
  await page.click('#camera');
  await result(/own thread/);
  await page.evaluate(() => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(['words'], '<b>notes</b>.png'));
    dispatchEvent(new DragEvent('drop', { dataTransfer }));
  });
  await text('#message', /<b>notes<\/b>\.png.* is not an image/);
  await result(/own thread/);
  assert.deepEqual(await cameraStates(), ['live']);
});

test('a camera that is muted, revoked or refused says so', async (t) => {
  const { page, text, result, isCameraPressed } = await visit(t);
  await page.click('#camera');
  await result(/own thread/);
  assert.ok(await isCameraPressed());

  // A test cannot reach the system's switches, so it does to the track what the browser would.
  const setMuted = (muted) => {
    Object.defineProperty(watched.tracks[0], 'muted', { value: muted, configurable: true });
    watched.tracks[0].dispatchEvent(new Event(muted ? 'mute' : 'unmute'));
  };
  await page.evaluate(setMuted, true);
  await text('#status', /Waiting for the camera/);
  await page.evaluate(setMuted, false);
  await result(/own thread/);

  await page.evaluate(() => watched.tracks[0].dispatchEvent(new Event('ended')));
  await text('#message', /The camera stopped/);
  await result(/in a worker/);
  assert.equal(await isCameraPressed(), false);

  await page.evaluate(() => {
    navigator.mediaDevices.getUserMedia = () => Promise.reject(new Error('Permission denied'));
  });
  await page.click('#camera');
  await text('#message', /Starting the camera failed: Permission denied/);
  assert.equal(await isCameraPressed(), false);
});

test("the camera turns off when the page's backend does not load, and tries again", async (t) => {
  const { page, faults, text, result, isCameraPressed, cameraStates } = await visit(t);
  faults.set(/commands.js/, fail);
  await page.click('#camera');
  await text('#message', /Starting tfjs-backend-xnnpack failed: .*commands.js/);
  assert.equal(await isCameraPressed(), false);
  faults.clear();
  await page.click('#message button');
  await result(/own thread/);
  assert.deepEqual(await cameraStates(), ['ended', 'live']);
});

test('a race that fails or is stopped leaves no worker, and the camera goes on', async (t) => {
  const { page, faults, text, result, workerCount } = await visit(t);
  await page.click('#camera');
  await result(/own thread/);
  const workersBefore = await workerCount();
  async function checkEnded(verdict) {
    await text('#verdict', verdict);
    await text('#start-race', /Start the race/);
    await result(/own thread/);
    assert.equal(await workerCount(), workersBefore);
  }

  faults.set(/\.wasm$/, fail);
  await page.click('#start-race');
  await checkEnded(/Starting tfjs-backend-wasm failed: /);

  faults.set(/\.wasm$/, hang);
  await page.click('#start-race');
  await text('#verdict', /Starting tfjs-backend-wasm…/);
  await page.click('#start-race');
  await checkEnded(/The race was stopped/);
});
