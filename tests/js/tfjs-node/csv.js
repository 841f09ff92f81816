import assert from 'node:assert/strict';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { serve } from '../support/browser.js';
import { app, tf } from './app.js';

const folder = mkdtempSync(join(app, 'csv-'));
const file = join(folder, 'prix à 100%.csv');

function rowsIn(content, config) {
  writeFileSync(file, content);
  return tf.data.csv(pathToFileURL(file).href, config).toArray();
}

const lines = ['town,rent', 'Köln,640', '"Paris, 5e",1180.5'];
const rows = [
  { town: 'Köln', rent: 640 },
  { town: 'Paris, 5e', rent: 1180.5 },
];

test('a CSV file gives the same rows with any line ends, marks and blank rows', async () => {
  for (const start of ['', '\ufeff', 'sep=,\n']) {
    for (const end of ['\n', '\r\n', '\r']) {
      for (const blanks of [[], [''], ['', ',', ' ']]) {
        const text = start + [...blanks, ...lines.flatMap((line) => [line, ...blanks])].join(end);
        assert.deepEqual(await rowsIn(text), rows, JSON.stringify(text));
      }
    }
  }
});

test('a CSV file is read by a literal path or from a server, in every epoch', async (t) => {
  for (const name of [file, join(folder, 'a.csv')])
    writeFileSync(name, `\ufeff${lines.join('\r')}`);
  const { url } = await serve(t, folder);
  const address = new URL('a.csv', url).href;
  for (const source of [`file://${file}`, address, new Request(address)]) {
    assert.deepEqual(await tf.data.csv(source).repeat(2).toArray(), [...rows, ...rows]);
  }
  await assert.rejects(tf.data.csv(`${address}x`).toArray(), /a\.csvx is unreadable.*status 404/);
  await assert.rejects(tf.data.csv(`file://${file}x`).toArray(), /csvx does not exist/);
});

test('a long CSV file loses and gains no row', async () => {
  const numbers = Array.from({ length: 30_000 }, (_, n) => n);
  const read = await rowsIn(['é', ...numbers].join('\r\n'));
  assert.deepEqual(
    read.map((row) => row.é),
    numbers,
  );
});

test('quoted CSV cells keep their quotes and line breaks', async () => {
  const text = 'a,b\r\n"one\r\n\r\n""two""",1\r\n"x",5" nail\r\n"""",""\r\n';
  assert.deepEqual(await rowsIn(text), [
    { a: 'one\n\n"two"', b: 1 },
    { a: 'x', b: '5" nail' },
    { a: '"', b: undefined },
  ]);
});

test('a blank line inside a CSV file of one column is a missing value', async () => {
  const read = await rowsIn('a\n1\n\n3\n\n', { columnConfigs: { a: { default: -1 } } });
  assert.deepEqual(read, [{ a: 1 }, { a: -1 }, { a: 3 }]);
});

test("tfjs-data's CSV options still apply", async () => {
  const columnNames = ['a', 'b'];
  const config = { hasHeader: false, columnNames, columnConfigs: { b: { isLabel: true } } };
  assert.deepEqual(await rowsIn('\ufeffx;y,2\n', config), [{ xs: { a: 'x;y' }, ys: { b: 2 } }]);
  assert.deepEqual(await rowsIn('a  b\n\n1 2\n', { delimWhitespace: true }), [{ a: 1, b: 2 }]);
  assert.deepEqual(await rowsIn('a;b\n1\n', { delimiter: ',' }), [{ 'a;b': 1 }]);
});

test('a CSV file with another delimiter names it, and is read once that is given', async () => {
  for (const delimiter of [';', '\t', '|']) {
    const text = 'rent, in €;rooms\n640;2\n;\n'.replaceAll(';', delimiter);
    const advice = `{ delimiter: ${JSON.stringify(delimiter)} }`;
    await assert.rejects(rowsIn(text), ({ message }) => message.includes(advice));
    assert.deepEqual(await rowsIn(text, { delimiter }), [{ 'rent, in €': 640, rooms: 2 }]);
  }
});

test('a CSV file that cannot be read names the cause', async () => {
  const text = lines.join('\n');
  for (const [content, message] of [
    [Buffer.from(text, 'latin1'), /100%\.csv is not text in UTF-8/],
    [Buffer.from(`\ufeff${text}`, 'utf16le'), /is not text in UTF-8/],
    [Buffer.from('a,b\n1,2', 'utf16le'), /is not text in UTF-8/],
    ['a,b\n\n1,"two\n3,4\n', /quote in line 3 of .* is never closed/],
    [`Rents in 2024\nBy town\n\n${text}`, /begins with "Rents in 2024".*Remove the lines above/],
    [`Rents,\n${text}`, /begins with "Rents"/],
    ['Flat,,Rent,\na,b,c,d\n1,2,3,4', /"Flat", in a line that does not name each column/],
    ['\n\n', /No data was found/],
  ]) {
    await assert.rejects(rowsIn(content), message);
  }
});
