// A visitor who leaves the showcase and comes back.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { visit } from './visit.js';

/** Follows the link to the manual and goes Back. Tells whether the page cache kept the page. */
async function leaveAndReturn(page, { evicts = false } = {}) {
  await page.evaluate(() => {
    watched.hasLeft = true;
    watched.channel = Object.assign(new BroadcastChannel('evict'), { onmessage() {} });
  });
  await Promise.all([page.waitForNavigation(), page.click('.lead a')]);
  // Chromium drops a cached page that is sent a message.
  if (evicts) await page.evaluate(() => new BroadcastChannel('evict').postMessage(''));
  await page.goBack();
  return page.evaluate(() => watched.hasLeft === true);
}

test('a race that the visitor leaves gives no result', async (t) => {
  const { page, text, workerCount } = await visit(t);
  async function checkStopped() {
    await text('#verdict', /The race was stopped, because a page that is out of sight/);
    await text('#race ol', /^[^\d]*$/);
    assert.equal(await workerCount(), 1);
  }
  await page.click('#start-race');
  await text('#verdict', /Running/);
  assert.equal(await leaveAndReturn(page), true);
  await checkStopped();

  await page.click('#start-race');
  await text('#verdict', /Running/);
  const otherTab = await page.browser().newPage();
  await otherTab.bringToFront();
  await page.waitForFunction(() => document.hidden, { polling: 50 });
  await otherTab.close();
  await page.bringToFront();
  await checkStopped();
});

test('a run that the visitor leaves is run and timed again', async (t) => {
  const { page, text, result } = await visit(t);
  await page.evaluate(() => {
    const [worker] = watched.workers;
    worker.postMessage = () => {};
  });
  await page.$eval('#tasks', (tasks) => tasks.dispatchEvent(new Event('change')));
  await text('#status', /Running/);
  assert.equal(await leaveAndReturn(page), true);
  await result(/people cover/);
});

test('after Back with no page cache, the controls agree with the stage', async (t) => {
  const { page, result } = await visit(t);
  await page.click('[value=upscale]');
  await page.$eval('.compare input', (range) => range.stepUp(30));
  assert.equal(await leaveAndReturn(page, { evicts: true }), false);
  await result(/in a worker/);
  const [checked, shown, divider] = await page.evaluate(() => [
    document.querySelector('[name=task]:checked').value,
    document.querySelector('#stage').dataset.task,
    document.querySelector('.compare input').value,
  ]);
  assert.deepEqual([checked, divider], [shown, '50']);
});
