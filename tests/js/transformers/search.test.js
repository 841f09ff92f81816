// `npm run search`, where it needs its model. tests/js/examples has the rest.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { sentences } from '../../../common/models/sentences.js';
import { checkout } from '../support/node-process.js';
import { writeMiniLm } from './models.js';

const folder = mkdtempSync(join(tmpdir(), 'search-'));
after(() => rmSync(folder, { recursive: true }));

const search = (args, nodeFlags = []) =>
  spawnSync(process.execPath, [...nodeFlags, join(checkout, 'examples/node/search.js'), ...args], {
    encoding: 'utf8',
    env: { ...process.env, INIT_CWD: folder },
  });

const matches = (stdout) =>
  [...stdout.matchAll(/^-?\d\.\d\d {2}(.*)$/gm)].map(([, match]) => match);

test('the sample search finds the line that means the same, and draws no bar into a pipe', () => {
  const { stdout, stderr, status } = search([]);
  assert.deepEqual([status, stderr], [0, '']);
  assert.match(matches(stdout)[0], /^line 9: To reset your password/);
});

test("a search of a file from Windows gives the editor's line numbers, with a bar on a terminal", async () => {
  const others = ['😀 你好', '---', 'x'.repeat(1000)];
  const filler = sentences.flatMap((_, i) => [1, 2, 3].map((n) => `Invoice ${i} of ${n} is paid.`));
  writeFileSync(
    join(folder, 'my notes.txt'),
    `\ufeff${[...sentences, ...others, ...filler].join('\r\n\r\n')}\r\n`,
  );
  const model = join(folder, 'minilm');
  await writeMiniLm(model);
  const onTerminal = ['--import', 'data:text/javascript,process.stderr.isTTY=true'];
  const { stdout, stderr, status } = search(
    ['--model', model, 'my notes.txt', 'a', 'scared pet'],
    onTerminal,
  );
  assert.equal(status, 0, stderr);
  assert.equal(matches(stdout).length, 5);
  assert.equal(matches(stdout)[0], `line 15: ${sentences[7]}`);
  assert.match(stderr, /Searching =+-+ [1-9]\d?%/);
});
