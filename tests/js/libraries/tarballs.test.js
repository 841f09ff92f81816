// What holds for the tarball of every package in this repository.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { Marked } from 'marked';
import { pnpmProgram } from '../../../scripts/lib/engines.js';
import { checkout, execute, runNode } from '../support/node-process.js';
import { packageFolders, projectWith } from './project.js';

const manifests = packageFolders.map((folder) =>
  JSON.parse(readFileSync(join(checkout, folder, 'package.json'))),
);
const ourNames = manifests.map(({ name }) => name);
const tarballOf = ({ name, version }) => `./${name}-${version}.tgz`;

function localLinks(markdown) {
  const links = [];
  new Marked({ walkTokens: ({ href }) => href && links.push(href) }).parse(markdown);
  return links.filter((link) => !/^(\w+:|#)/.test(link)).map((link) => link.split('#')[0]);
}

for (const manifest of manifests) {
  test(`each link in the pages of ${manifest.name} leads to a file of its tarball`, async () => {
    const project = await projectWith();
    await execute('tar', ['-xf', tarballOf(manifest)], { cwd: project });
    const folder = join(project, 'package');
    const pages = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith('.md'));
    assert.ok(pages.includes('README.md'));
    const dead = pages.flatMap((page) =>
      localLinks(readFileSync(join(folder, page), 'utf8'))
        .filter((link) => !existsSync(join(folder, dirname(page), link)))
        .map((link) => `${page}: ${link}`),
    );
    assert.deepEqual(dead, []);
  });
}

/** Installs with a registry that has nothing, and returns what was asked of it. */
async function installWithPnpm(t, project, chosen) {
  const asked = [];
  const registry = createServer((request, response) => {
    asked.push(request.url);
    response.writeHead(404).end();
  });
  await once(registry.listen(0, '127.0.0.1'), 'listening');
  t.after(() => registry.close());
  // The packages of others come from this checkout.
  const links = chosen
    .flatMap((manifest) => Object.keys({ ...manifest.dependencies, ...manifest.peerDependencies }))
    .filter((name) => !ourNames.includes(name))
    .map((name) => [name, `link:${join(checkout, 'node_modules', name)}`]);
  const settings = {
    overrides: Object.fromEntries(links),
    registry: `http://127.0.0.1:${registry.address().port}/`,
    storeDir: join(project, 'store'),
    cacheDir: join(project, 'cache'),
    updateNotifier: false,
  };
  writeFileSync(join(project, 'pnpm-workspace.yaml'), JSON.stringify(settings));
  const args = ['add', `--registry=${settings.registry}`, ...chosen.map(tarballOf)];
  await execute(await pnpmProgram(), args, { cwd: project });
  return asked;
}

test('pnpm installs all the tarballs together, and asks no registry for them', async (t) => {
  const cwd = await projectWith();
  assert.deepEqual(await installWithPnpm(t, cwd, manifests), []);
  const script = "console.log(require('tfjs-node-xnnpack').add(1, 2).arraySync())";
  assert.equal((await runNode(['--eval', script], { cwd })).result, 3);
});

test('nor does it ask for the backend if that is left out, and the error names it', async (t) => {
  const cwd = await projectWith();
  assert.deepEqual(await installWithPnpm(t, cwd, manifests.slice(1)), []);
  await assert.rejects(
    runNode(['--eval', "require('tfjs-node-xnnpack')"], { cwd }),
    /needs tfjs-backend-xnnpack\. Install its tarball/,
  );
});

test('a package that uses the backend asks for this very version', () => {
  const [{ name, version }, ...others] = manifests;
  const wanted = others.flatMap(({ peerDependencies }) => peerDependencies?.[name] ?? []);
  assert.deepEqual([...new Set(wanted)], [version]);
});
