// Visits to the showcase, each with a server of its own that can be made to fail.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after } from 'node:test';
import sharp from 'sharp';
import { launchChromium } from '../../../../common/browser.js';
import { buildSite } from '../../../../examples/web/site.js';

const folder = await mkdtemp(join(tmpdir(), 'showcase-'));
const serveSite = await buildSite(join(folder, 'site'));
const browser = await launchChromium([
  '--use-fake-device-for-media-stream',
  '--use-fake-ui-for-media-stream',
]);
after(async () => {
  await browser.close();
  await rm(folder, { recursive: true });
});

export const answer = (status, headers) => (response) =>
  response.writeHead(status, headers).end('Sorry');
export const fail = answer(503);
export const hang = () => {};

export const plain = (width, height, background) =>
  sharp({ create: { width, height, channels: 4, background } }).png();

/** The bytes of a file of the site. */
export const siteFile = (path) => readFile(join(folder, 'site', path));

/**
 * Runs in the page first, and keeps a record of its workers, their commands and its cameras. Its
 * `wait(ms)` moves the clock of the page's long timers on.
 */
function watchPage() {
  const watched = { workers: new Set(), commands: [], tracks: [] };
  globalThis.watched = watched;
  globalThis.Worker = class extends Worker {
    postMessage(message, transfer) {
      watched.workers.add(this);
      if (Array.isArray(message)) watched.commands.push(message.slice(0, 2).join(' '));
      super.postMessage(message, transfer);
    }
    terminate() {
      watched.workers.delete(this);
      super.terminate();
    }
  };
  const [setTimer, clearTimer] = [setTimeout, clearTimeout];
  const longTimers = new Map();
  globalThis.setTimeout = (callback, ms) => {
    if (!(ms >= 10_000)) return setTimer(callback, ms);
    const id = setTimer(() => {});
    longTimers.set(id, { callback, ms });
    return id;
  };
  globalThis.clearTimeout = (id) => longTimers.delete(id) || clearTimer(id);
  watched.wait = (ms) => {
    for (const [id, timer] of [...longTimers]) {
      timer.ms -= ms;
      if (timer.ms <= 0 && longTimers.delete(id)) timer.callback();
    }
  };
  const { mediaDevices } = navigator;
  const getUserMedia = mediaDevices.getUserMedia.bind(mediaDevices);
  mediaDevices.getUserMedia = async (constraints) => {
    const stream = await getUserMedia(constraints);
    watched.tracks.push(...stream.getTracks());
    return stream;
  };
}

/**
 * Opens the page. `faults` maps a pattern of addresses to a function that answers, and may be changed
 * during the visit. Without faults, this waits for the first result.
 */
export async function visit(
  t,
  { faults = new Map(), viewport = { width: 1200, height: 800 } } = {},
) {
  const server = createServer((request, response) => {
    const [, fault] = [...faults].find(([pattern]) => pattern.test(request.url)) ?? [];
    return fault ? fault(response) : serveSite(request, response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error));
  t.after(async () => {
    await page.close();
    server.close().closeAllConnections();
    assert.deepEqual(errors, []);
  });
  page.setDefaultTimeout(120_000);
  await page.setViewport(viewport);
  await page.evaluateOnNewDocument(watchPage);
  await page.goto(`http://127.0.0.1:${server.address().port}/`);

  const until = (condition, ...args) => page.waitForFunction(condition, { polling: 50 }, ...args);

  /** Waits until the text that an element shows matches, and returns the match. */
  async function text(selector, pattern) {
    const find = (css, source) => {
      const element = document.querySelector(css);
      return element.checkVisibility() && element.textContent.match(source);
    };
    return (await until(find, selector, pattern.source)).jsonValue();
  }

  /** Waits for the stage to finish, and returns the match in its caption. */
  async function result(pattern) {
    await until(() => document.querySelector('#stage').dataset.state === 'shown');
    return text('#caption', pattern);
  }

  /** Saves a sharp image, and opens it with the page's file picker. */
  async function open(name, image) {
    await image.toFile(join(folder, name));
    await (await page.$('#file')).uploadFile(join(folder, name));
  }

  if (faults.size === 0) await result(/people cover/);
  return {
    page,
    faults,
    until,
    text,
    result,
    open,
    wait: (seconds) => page.evaluate((ms) => watched.wait(ms), 1000 * seconds),
    stageState: () => page.$eval('#stage', ({ dataset }) => dataset.state),
    isCameraPressed: () => page.$eval('#camera', ({ ariaPressed }) => ariaPressed === 'true'),
    cameraStates: () => page.evaluate(() => watched.tracks.map((track) => track.readyState)),
    workerCount: () => page.evaluate(() => watched.workers.size),
    pixelsOf: (selector) =>
      page.$eval(selector, (canvas) => {
        const { width, height } = canvas;
        const { data } = canvas.getContext('2d').getImageData(0, 0, width, height);
        return { width, height, data: [...data] };
      }),
  };
}
