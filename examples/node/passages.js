import { existsSync, readFileSync, statSync } from 'node:fs';
import { detect } from 'chardet';

/** Several novels fit, and take some minutes. */
const largestMegabytes = 20;

/** The model was trained on short texts, so a long line is cut between words, where it has any. */
const passagePattern = /\S.{0,299}(?= |$)|\S{300}/gu;

function readText(path) {
  if (!existsSync(path)) throw new Error(`${path} does not exist`);
  const stats = statSync(path);
  if (stats.isDirectory()) throw new Error(`${path} is a folder, not a text file`);
  if (stats.size > largestMegabytes * 1e6) {
    throw new Error(
      `${path} has ${Math.ceil(stats.size / 1e6)} MB: the limit is ${largestMegabytes} MB`,
    );
  }
  const bytes = readFileSync(path);
  const encoding = detect(bytes);
  if (encoding.startsWith('UTF-32')) throw new Error(`${path} is in UTF-32: save it as UTF-8`);
  // The decoder drops a byte order mark.
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes('\0')) throw new Error(`${path} is a binary file: save it as plain text`);
  return text;
}

/** Returns `{line, text}` for each line that is not blank, or throws with the reason. */
export function readPassages(path) {
  const lines = readText(path).split(/\r\n|\r|\n/);
  const passages = lines.flatMap((line, index) => {
    const words = line.replace(/[\s\p{Cc}]+/gu, ' ').trim();
    return (words.match(passagePattern) ?? []).map((text) => ({ line: index + 1, text }));
  });
  if (passages.length === 0) throw new Error(`${path} has no text`);
  return passages;
}
