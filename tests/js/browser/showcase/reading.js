// What the showcase gives to read: the steps to install the backend, and the manual.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { build } from 'esbuild';
import { manifest, root } from '../../../../scripts/lib/paths.js';
import { visit } from './visit.js';

test('the three steps copy whole, and lead to a model that is replayed', async (t) => {
  const { page, faults, text } = await visit(t);
  assert.ok(await page.evaluate(() => crossOriginIsolated));
  await text('#engine', /relaxed-simd · \d thread/);
  await text('#credit', /Photo: Nathan Dumlao/);

  const { origin } = new URL(page.url());
  const permissions = ['clipboard-read', 'clipboard-sanitized-write'];
  await page.browserContext().overridePermissions(origin, permissions);
  const copied = [];
  for (const button of await page.$$('.snippet button')) {
    await button.click();
    await page.waitForFunction((element) => element.textContent === 'Copied', {}, button);
    copied.push(await page.evaluate(() => navigator.clipboard.readText()));
  }
  const [install, program, headers] = copied;

  // The README's steps in a clone are the ones that the slow suites run.
  const [, inClone] = await text('#setup p', /In a clone, run (.*?)\.Copy/);
  const readme = readFileSync(`${root}/README.md`, 'utf8');
  assert.ok(readme.includes(`\`\`\`sh\n${inClone.replaceAll(' && ', '\n')}`), inClone);
  const tarball = `${manifest.name}-${manifest.version}.tgz`;
  assert.equal(install, `npm i @tensorflow/tfjs@4\nnpm i ./${tarball}`);
  assert.equal(
    headers,
    'Cross-Origin-Opener-Policy: same-origin\nCross-Origin-Embedder-Policy: require-corp',
  );

  const contents = `const url = 'models/selfie.json';
    ${program}
    import { whyNotReplayed } from 'tfjs-backend-xnnpack';
    for (let run = 0; run < 3; run++) await model.predict(tf.zeros([1, 256, 256, 3])).data();
    export const reason = whyNotReplayed(model);`;
  const stdin = { contents, resolveDir: root };
  const { outputFiles } = await build({ stdin, bundle: true, format: 'esm', write: false });
  faults.set(/app.js/, (response) =>
    response.writeHead(200, { 'Content-Type': 'text/javascript' }).end(outputFiles[0].text),
  );
  assert.equal(await page.evaluate(async () => (await import('/app.js')).reason), null);
});

/** Runs in the page. Follows every link within the site, and describes each address it reaches. */
async function crawl(start) {
  const pages = new Map([[start, {}]]);
  for (const [address, found] of pages) {
    const response = await fetch(address);
    found.status = response.status;
    if (!response.headers.get('Content-Type')?.startsWith('text/html')) continue;
    const html = new DOMParser().parseFromString(await response.text(), 'text/html');
    found.title = html.title;
    found.ids = [...html.querySelectorAll('[id]')].map(({ id }) => id);
    found.links = [...html.querySelectorAll('a[href], img')]
      .map((link) => new URL(link.getAttribute('href') ?? link.getAttribute('src'), response.url))
      .filter(({ origin }) => origin === location.origin)
      .map(({ pathname, hash }) => [pathname, decodeURIComponent(hash.slice(1))]);
    for (const [path] of found.links) if (!pages.has(path)) pages.set(path, {});
  }
  return Object.fromEntries(pages);
}

test('each page of the manual has its own title, a way back, and links that work', async (t) => {
  const { page, text } = await visit(t);
  const site = await page.evaluate(crawl, '/');
  const pages = Object.entries(site).filter(([, { links }]) => links);
  assert.ok(site['/packages/tfjs-node/README.html'].title.startsWith('tfjs-node-xnnpack'));

  const works = ([path, id]) => site[path].status === 200 && (!id || site[path].ids?.includes(id));
  const broken = pages.flatMap(([from, { links }]) =>
    links.filter((link) => !works(link)).map((link) => `${from} links to ${link.join('#')}`),
  );
  assert.deepEqual(broken, []);
  const titles = pages.map(([, { title }]) => title);
  assert.deepEqual(titles, [...new Set(titles)]);
  for (const [from, { links }] of pages.slice(1)) assert.deepEqual(links[0], ['/', ''], from);

  await Promise.all([page.waitForNavigation(), page.click('#setup a')]);
  assert.match(await page.title(), /^Threads/);
  await Promise.all([page.waitForNavigation(), page.click('nav a')]);
  await text('h1', /^Your models/);
});
