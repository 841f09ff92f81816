import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { packageFile } from '../../../common/models/files.js';
import { sentences } from '../../../common/models/sentences.js';
import { readPassages } from '../../../examples/node/passages.js';

const folder = mkdtempSync(join(tmpdir(), 'search-'));
after(() => rmSync(folder, { recursive: true }));

function save(name, contents) {
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

function search(args) {
  const script = fileURLToPath(new URL('../../../examples/node/search.js', import.meta.url));
  const env = { ...process.env, INIT_CWD: folder };
  return spawnSync(process.execPath, [script, ...args], { encoding: 'utf8', env });
}

test('search reports a bad file, a missing query or a wrong folder in one line, and fails', () => {
  const cases = [
    [['missing.txt', 'tea'], `${join(folder, 'missing.txt')} does not exist`],
    [['notes.txt', ' '], 'name a text file, and then say what to look for'],
    [['--model', '.'], `${folder} is not a model's folder: it has no onnx/model.onnx`],
  ];
  for (const [args, message] of cases) {
    const { stderr, status } = search(args);
    assert.deepEqual([status, stderr], [1, `error: ${message}\n`]);
  }
});

test('lines read the same however they were saved', () => {
  const lines = ['Café au lait', '', ' \t', '\tTwo  words ', 'The end'];
  const [unix, windows] = [lines.join('\n'), `${lines.join('\r\n')}\r\n`];
  const utf16 = (text) => Buffer.from(text, 'utf16le');
  const files = {
    unix,
    'old Mac': lines.join('\r'),
    'UTF-8 with a mark': `\ufeff${windows}`,
    'UTF-16': utf16(`\ufeff${windows}`),
    'big-endian UTF-16': utf16(`\ufeff${unix}`).swap16(),
    'UTF-16 without a mark': utf16(windows),
    'big-endian UTF-16 without a mark': utf16(unix).swap16(),
    ANSI: Buffer.from(windows, 'latin1'),
  };
  const expected = [
    { line: 1, text: 'Café au lait' },
    { line: 4, text: 'Two words' },
    { line: 5, text: 'The end' },
  ];
  for (const [name, contents] of Object.entries(files)) {
    assert.deepEqual(readPassages(save(name, contents)), expected, name);
  }
});

test('a long line is cut between words, and none is lost', () => {
  const paragraph = sentences.join(' ');
  const passages = readPassages(save('paragraph.txt', `\n${paragraph}`));
  assert.ok(passages.every(({ line, text }) => line === 2 && text.length <= 300));
  assert.equal(passages.map(({ text }) => text).join(' '), paragraph);
});

test('a file that cannot be searched is refused with the cause', () => {
  const files = [
    [
      'photo.txt',
      readFileSync(packageFile('@upscalerjs/esrgan-slim/assets/fixture.png')),
      /binary/,
    ],
    ['notes.txt.gz', gzipSync(sentences.join('\n')), /is a binary file/],
    ['wide.txt', Buffer.from('fffe000041000000', 'hex'), /is in UTF-32/],
    ['empty.txt', '', /has no text/],
    ['blank.txt', '\ufeff\r\n \r\n', /has no text/],
  ];
  for (const [name, contents, cause] of files) {
    assert.throws(() => readPassages(save(name, contents)), cause, name);
  }
  assert.throws(() => readPassages(folder), /is a folder/);
  const huge = save('huge.txt', '');
  truncateSync(huge, 21e6);
  assert.throws(() => readPassages(huge), /has 21 MB: the limit is 20 MB/);
});
