/** tf.data.csv for files as spreadsheets save them. This mends the lines, and tfjs-data parses them. */

import { isUtf8 } from 'node:buffer';
import { readFile } from 'node:fs/promises';
import { data } from '@tensorflow/tfjs';
import { download, isFileUrl, pathOf, reading } from './addresses.js';

type Source = Parameters<typeof data.csv>[0];

/** The private parts of a CSVDataset that are used here. */
interface Parser {
  base: data.Dataset<string>;
  delimiter: string;
  hasHeader: boolean;
  parseRow(line: string, checksLength?: boolean): string[];
}

const countOf = (character: string, text: string) => text.split(character).length - 1;

async function readText(source: Source, name: string): Promise<Buffer> {
  const bytes = await reading(
    'CSV file',
    name,
    isFileUrl(source) ? readFile(name) : download(source),
  );
  // UTF-16 without a byte order mark is valid UTF-8, with zeros.
  if (!isUtf8(bytes) || bytes.includes(0)) {
    throw new Error(`CSV file ${name} is not text in UTF-8. Save it again as "CSV UTF-8".`);
  }
  return bytes;
}

/** Lines end in LF, CRLF or CR. A large file is too long for one string. */
function* linesOf(bytes: Buffer): Generator<string> {
  for (let start = 0; start < bytes.length; ) {
    const end = bytes.indexOf('\n', start + 65536) + 1 || bytes.length;
    // TextDecoder drops the byte order mark.
    const text = new TextDecoder().decode(bytes.subarray(start, end));
    yield* text.replace(/(\r\n|\r|\n)$/, '').split(/\r\n|\r|\n/);
    start = end;
  }
}

/** Joins the lines of a row that has a line break inside a quoted cell. */
function* rowsOf(lines: Iterable<string>, parser: Parser, name: string): Generator<string> {
  // A quote inside a plain cell, as in 5" nail, opens nothing. An open one swallows the next cell.
  const opensQuote = (line: string) =>
    parser.parseRow(`${line}${parser.delimiter}next`, false).at(-1) !== 'next';
  let row: string[] = [];
  let lineNumber = 0;
  for (const line of lines) {
    lineNumber++;
    const hasOddQuotes = line.includes('"') && countOf('"', line) % 2 === 1;
    const endsOpen = row.length > 0 ? !hasOddQuotes : hasOddQuotes && opensQuote(line);
    row.push(line);
    if (endsOpen) continue;
    yield row.join('\n');
    row = [];
  }
  if (row.length > 0) {
    throw new Error(`A quote in line ${lineNumber - row.length + 1} of ${name} is never closed.`);
  }
}

/**
 * Drops blank rows, and the line 'sep=;' that some programs write first for Excel. In a file of one
 * column, a blank line between rows is a missing value, and stays.
 */
function* withoutBlanks(rows: Iterable<string>, delimiter: string): Generator<string> {
  let isOneColumn: boolean | undefined;
  let blanks = 0;
  for (const row of rows) {
    if (row.replaceAll(delimiter, '').trim() === '') {
      if (isOneColumn) blanks++;
      continue;
    }
    if (isOneColumn === undefined && /^sep=.$/.test(row)) continue;
    isOneColumn ??= !row.includes(delimiter);
    for (; blanks > 0; blanks--) yield '';
    yield row;
  }
}

function firstRows(rows: Iterable<string>, count = 20): string[] {
  const first: string[] = [];
  for (const row of rows) if (first.push(row) === count) break;
  return first;
}

function checkCommas(header: string, name: string): void {
  const unquoted = header.replace(/"[^"]*"/g, '');
  const least = Math.max(1, countOf(',', unquoted));
  const other = [';', '\t', '|'].find((delimiter) => countOf(delimiter, unquoted) >= least);
  if (other === undefined) return;
  const quoted = JSON.stringify(other);
  throw new Error(
    `The columns of ${name} seem to be divided by ${quoted}. Pass { delimiter: ${quoted} } to ` +
      'tf.data.csv, or "," if they are not. A number with a decimal comma is read as a string.',
  );
}

/** A title fills the first cell alone, and the upper row of a two-row header has gaps. */
function checkHeader([header, ...rows]: string[][], name: string): void {
  const filled = (cells: string[]) => cells.filter(Boolean).length;
  const isTitle = header[0] && filled(header) === 1 && rows.some((row) => filled(row) > 1);
  if (isTitle || header.length - filled(header) > 1) {
    throw new Error(
      `${name} begins with ${JSON.stringify(header.find(Boolean))}, in a line that does not name ` +
        'each column. Remove the lines above the header, or pass columnNames to tf.data.csv.',
    );
  }
}

export const csv: typeof data.csv = (source, config) => {
  const dataset = data.csv(source, config);
  const parser = dataset as unknown as Parser;
  const { delimiter, parseRow } = parser;
  const name = isFileUrl(source) ? pathOf(source) : ((source as Request).url ?? source);
  const assumesCommas = !config?.delimiter && !config?.delimWhitespace;
  parser.base = data.generator(async () => {
    const bytes = await readText(source, name);
    const rows = () => withoutBlanks(rowsOf(linesOf(bytes), parser, name), delimiter);
    const first = firstRows(rows());
    if (parser.hasHeader && first.length > 0) {
      if (assumesCommas) checkCommas(first[0], name);
      const cells = first.map((row) => parser.parseRow(row, false));
      if (!config?.columnNames) checkHeader(cells, name);
    }
    return rows();
  });
  // tfjs-data leaves a quote inside a quoted cell doubled, as the file has it.
  parser.parseRow = (line, checksLength) => {
    const cells = parseRow.call(parser, line, checksLength);
    return line.includes('""') ? cells.map((cell) => cell.replaceAll('""', '"')) : cells;
  };
  return dataset;
};
