// The calls on which the codecs are compared with TensorFlow's. tensorflow.json holds its answers,
// which `node tests/js/tfjs-node/record-tensorflow.js` writes anew after a change to these calls.
import { crc32 } from 'node:zlib';
import sharp from 'sharp';
import { drawnImages } from '../support/drawn-images.js';
import { Random } from '../support/random.js';

/** A short stand-in for a result. */
export const digestOf = (shape, bytes) => `${shape.join('x')}:${crc32(bytes).toString(36)}`;

/** The arguments from `channels` on, in the order of both TensorFlow and tfjs-node. */
function jpegArguments(random, name) {
  const channels = () => random.pick(/CMYK|YCCK/.test(name) ? [0, 3] : [0, 1, 3]);
  const method = () => random.pick(['', 'INTEGER_FAST', 'INTEGER_ACCURATE']);
  const drawn = (ratio) => [channels(), ratio, random.chance(), false, 1, method()];
  return [
    [0],
    [3, 1, false],
    [3, 1, true, false, 1, 'INTEGER_ACCURATE'],
    ...[1, 2, 4, 8].map(drawn),
  ];
}

/** Leaves out a fault of TensorFlow that docs/images.md lists. images.js tests those calls. */
function pngChannels(name) {
  const givesFaintAlpha = / [124] bits/.test(name) && !name.includes('tRNS');
  return givesFaintAlpha ? [0, 1, 3] : [0, 1, 3, 4];
}

function callsOn(random, { name, bytes }) {
  const calls = (op, lists) => lists.map((args) => ({ op, bytes, args }));
  if (name.startsWith('JPEG')) return calls('decodeJpeg', jpegArguments(random, name));
  if (name.startsWith('PNG'))
    return calls(
      'decodePng',
      pngChannels(name).map((each) => [each]),
    );
  if (name.startsWith('GIF')) return name.includes('disposals') ? [] : calls('decodeGif', [[]]);
  // TensorFlow reads neither a BMP's palette nor its masks.
  if (/palette|masks|16 bits/.test(name)) return [];
  return calls('decodeBmp', [[0], [3], [4]]);
}

/** Waves with a little noise. */
function drawPicture(random, channels) {
  const shape = [random.int(1, 70), random.int(1, 70), channels];
  const sample = (at) =>
    128 + 90 * Math.sin(at / channels / 9 + (at % channels)) + random.int(-30, 30);
  return { shape, bytes: Buffer.from(random.list(shape[0] * shape[1] * channels, sample)) };
}

function encoderCall(random) {
  const flags = random.list(3, () => random.chance());
  const density = [random.pick(['in', 'cm']), random.int(1, 600), random.int(1, 600)];
  const args = ['', random.int(0, 100), ...flags, ...density, random.pick(['', '<x>é</x>'])];
  return { op: 'encodeJpeg', ...drawPicture(random, random.pick([1, 3, 3])), args };
}

async function* sharpJpegs(random) {
  for (const progressive of [false, true]) {
    for (const chromaSubsampling of ['4:2:0', '4:4:4']) {
      const {
        shape: [height, width],
        bytes,
      } = drawPicture(random, 3);
      const picture = sharp(bytes, { raw: { width, height, channels: 3 } }).resize(61, 90, {
        kernel: 'nearest',
        fit: 'fill',
      });
      const name = `JPEG ${chromaSubsampling} by sharp${progressive ? ', progressive' : ''}`;
      yield { name, bytes: await picture.jpeg({ progressive, chromaSubsampling }).toBuffer() };
    }
  }
}

/** Files that are cut in their pixels, with fractions on both sides of what is left. */
const cutCalls = ({ bytes }) =>
  [0.45, 0.7, 0.95].flatMap((kept) =>
    [0, 0.3, 0.6, 1].map((fraction) => ({
      op: 'decodeJpeg',
      bytes: bytes.subarray(0, kept * bytes.length),
      args: [0, 1, true, false, fraction],
    })),
  );

/** Lists of `{ op, bytes, args }` by name. An encoder's call also has the picture's `shape`. */
export async function tensorflowCalls() {
  const random = new Random(1);
  const calls = {};
  for (const file of drawnImages()) calls[file.name] = callsOn(random, file);
  for await (const file of sharpJpegs(random)) {
    calls[file.name] = callsOn(random, file);
    calls[`${file.name}, cut off`] = cutCalls(file);
  }
  calls.encodeJpeg = random.list(24, () => encoderCall(random));
  return Object.fromEntries(Object.entries(calls).filter(([, list]) => list.length > 0));
}
