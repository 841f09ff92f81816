// Writes the kinds of image file that sharp does not, byte by byte.
import { crc32, deflateSync } from 'node:zlib';

const bigEndian = (value, bytes) =>
  Array.from({ length: bytes }, (_, at) => (value >>> (8 * (bytes - 1 - at))) & 255);
const littleEndian = (value, bytes) => bigEndian(value, bytes).reverse();
const ascii = (text) => [...Buffer.from(text, 'latin1')];
export const range = (count) => [...Array(count).keys()];

const bitsOf = (value, count) => (count === 0 ? '' : value.toString(2).padStart(count, '0'));
const bytesOf = (bits, filler) =>
  (bits.match(/.{1,8}/g) ?? []).map((byte) => Number.parseInt(byte.padEnd(8, filler), 2));

/** Packs samples of `depth` bits into bytes, the first in the highest bits. */
export const packed = (samples, depth) =>
  bytesOf(samples.map((sample) => bitsOf(sample, depth)).join(''), '0');

function chunk(type, data) {
  const body = Buffer.from([...ascii(type), ...data]);
  return [...bigEndian(data.length, 4), ...body, ...bigEndian(crc32(body), 4)];
}

/** A PNG whose rows each start with their filter's number. `chunks` go before them, by name. */
export function png({ width, height = 1, depth = 8, type, isInterlaced = false, rows, chunks }) {
  const size = [...bigEndian(width, 4), ...bigEndian(height, 4)];
  return Buffer.from([
    ...ascii('\x89PNG\r\n\x1a\n'),
    ...chunk('IHDR', [...size, depth, type, 0, 0, Number(isInterlaced)]),
    ...Object.entries(chunks ?? {}).flatMap(([name, data]) => chunk(name, data)),
    ...chunk('IDAT', deflateSync(Buffer.from(rows.flat()))),
    ...chunk('IEND', []),
  ]);
}

/** A BMP, from its rows of bytes in the order of the file, or from its run-length `codes`. */
export function bmp({ width, height, bits, rows, codes, palette = [], masks = [], ...more }) {
  const { headerSize = 40, compression = codes ? 8 / bits : masks.length > 0 ? 3 : 0 } = more;
  const pixels = codes ?? rows.flatMap((row) => [...row, ...Array(-row.length & 3).fill(0)]);
  const info = [headerSize, width, height, 1 | (bits << 16), compression, 0, 0, 0, palette.length];
  const padding = Array(Math.max(0, (headerSize - 40) / 4 - masks.length)).fill(0);
  const words = [...info, 0, ...masks, ...padding, ...palette];
  const offset = 14 + 4 * words.length;
  const header = [offset + pixels.length, 0, offset, ...words];
  return Buffer.from([
    ...ascii('BM'),
    ...header.flatMap((word) => littleEndian(word, 4)),
    ...pixels,
  ]);
}

/** GIF's LZW, whose codes start at the lowest bit. The table starts anew before it is full. */
function lzw(indices, depth) {
  const clear = 1 << depth;
  let [table, bits, prefix] = [new Map(), '', indices[0]];
  const put = (code) => {
    bits = bitsOf(code, 32 - Math.clz32(clear + 1 + table.size)) + bits;
  };
  put(clear);
  for (const index of indices.slice(1)) {
    const key = `${prefix} ${index}`;
    if (table.has(key)) {
      prefix = table.get(key);
      continue;
    }
    put(prefix);
    table.set(key, clear + 2 + table.size);
    prefix = index;
    if (table.size < 3000) continue;
    put(clear);
    table = new Map();
  }
  put(prefix);
  table.set('end');
  put(clear + 1);
  return bytesOf('0'.repeat(-bits.length & 7) + bits).reverse();
}

const subBlocks = (bytes) => [
  ...range(Math.ceil(bytes.length / 255)).flatMap((block) => {
    const part = bytes.slice(255 * block, 255 * (block + 1));
    return [part.length, ...part];
  }),
  0,
];

/** A palette is a power of two of colours such as 0xff0000. */
const paletteFlags = (palette) => (palette ? 0x80 | (Math.log2(palette.length) - 1) : 0);
const paletteBytes = (palette) => palette?.flatMap((colour) => bigEndian(colour, 3)) ?? [];
const shorts = (...values) => values.flatMap((value) => littleEndian(value, 2));

function gifFrame(frame, globalPalette) {
  const { left = 0, top = 0, rows, palette, isInterlaced, transparent, disposal } = frame;
  const passOf = (y) => (isInterlaced ? [0, 3, 2, 3, 1, 3, 2, 3][y % 8] : 0);
  const order = range(rows.length).sort((a, b) => passOf(a) - passOf(b));
  const flags = ((disposal ?? 0) << 2) | Number(transparent !== undefined);
  const depth = Math.max(2, Math.log2((palette ?? globalPalette).length));
  const indices = order.flatMap((y) => rows[y]);
  return [
    ...(frame.before ?? []),
    ...(flags === 0 ? [] : [0x21, 0xf9, ...subBlocks([flags, 0, 0, transparent ?? 0])]),
    ...[0x2c, ...shorts(left, top, rows[0].length, rows.length)],
    ...[paletteFlags(palette) | (isInterlaced ? 0x40 : 0), ...paletteBytes(palette)],
    ...[depth, ...subBlocks(lzw(indices, depth))],
  ];
}

/** A frame has `rows` of indices. Its `before` is bytes that go ahead of it. */
export const gif = ({ width, height, palette, frames }) =>
  Buffer.from([
    ...[...ascii('GIF89a'), ...shorts(width, height), paletteFlags(palette), 0, 0],
    ...paletteBytes(palette),
    ...frames.flatMap((frame) => gifFrame(frame, palette)),
    0x3b,
  ]);

const segment = (marker, body) => [0xff, marker, ...bigEndian(body.length + 2, 2), ...body];

/** Each Huffman code has 8 bits and equals its symbol, which limits a run of zeros to 11. */
const huffmanTable = (id, symbols) =>
  segment(0xc4, [
    id,
    ...range(16).map((length) => (length === 7 ? symbols : 0)),
    ...range(symbols),
  ]);

function coefficientBits(value, zerosBefore = 0) {
  const size = 32 - Math.clz32(Math.abs(value));
  return (
    bitsOf(16 * zerosBefore + size, 8) + bitsOf(value < 0 ? value + 2 ** size - 1 : value, size)
  );
}

/**
 * A baseline JPEG. `sampling` has the horizontal and the vertical factor of each component.
 * `nextBlock(component)` gives the block's mean less 128, and then pairs of a count of zeros and a
 * coefficient. `transform` is that of Adobe's marker, if the file is to have one.
 */
export function jpeg({ width, height, sampling, nextBlock, transform, restartInterval = 0 }) {
  const isInterleaved = sampling.length > 1;
  const unitsAlong = (size, axis) =>
    Math.ceil(size / 8 / (isInterleaved ? Math.max(...sampling.map((each) => each[axis])) : 1));
  const scan = [];
  let [bits, means] = ['', []];
  const flush = () => scan.push(...bytesOf(bits, '1').flatMap((b) => (b === 255 ? [b, 0] : b)));
  for (const unit of range(unitsAlong(width, 0) * unitsAlong(height, 1))) {
    if (unit > 0 && unit % restartInterval === 0) {
      flush();
      scan.push(0xff, 0xd0 + ((unit / restartInterval - 1) % 8));
      [bits, means] = ['', []];
    }
    for (const [component, [across, down]] of sampling.entries()) {
      for (let left = isInterleaved ? across * down : 1; left > 0; left--) {
        const [mean, ...details] = nextBlock(component);
        bits += coefficientBits(mean - (means[component] ?? 0));
        bits += details.map(([zeros, value]) => coefficientBits(value, zeros)).join('');
        bits += coefficientBits(0);
        means[component] = mean;
      }
    }
  }
  flush();
  const components = sampling.flatMap(([across, down], i) => [i + 1, 16 * across + down, 0]);
  const size = [...bigEndian(height, 2), ...bigEndian(width, 2)];
  const adobe = segment(0xee, [...ascii('Adobe'), 0, 100, 0, 0, 0, 0, transform]);
  return Buffer.from([
    ...[0xff, 0xd8, ...(transform === undefined ? [] : adobe)],
    ...segment(0xdb, [0, ...Array(64).fill(8)]),
    ...segment(0xc0, [8, ...size, sampling.length, ...components]),
    ...[...huffmanTable(0x00, 12), ...huffmanTable(0x10, 192)],
    ...segment(0xdd, bigEndian(restartInterval, 2)),
    ...segment(0xda, [sampling.length, ...sampling.flatMap((_, i) => [i + 1, 0]), 0, 63, 0]),
    ...[...scan, 0xff, 0xd9],
  ]);
}
