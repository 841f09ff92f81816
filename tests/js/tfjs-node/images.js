// What tensorflow.js leaves out: the codecs against sharp and files of known pixels, and their errors.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import sharp from 'sharp';
import { codeUnder } from '../support/doc-steps.js';
import { drawnImages } from '../support/drawn-images.js';
import { bmp, gif, jpeg, png } from '../support/image-files.js';
import { inApp, tf } from './app.js';

const { decodeBmp, decodeGif, decodeImage, decodeJpeg, decodePng, encodeJpeg, encodePng } = tf.node;
const [height, width] = [21, 35];

const ramps = (channels) =>
  Uint8Array.from({ length: height * width * channels }, (_, at) => {
    const [pixel, channel] = [Math.floor(at / channels), at % channels];
    const [x, y] = [pixel % width, Math.floor(pixel / width)];
    return [7 * x, 12 * y, 250 - 4 * x - 3 * y, 255 - 6 * x][channel];
  });
const picture = (channels = 3) => sharp(ramps(channels), { raw: { width, height, channels } });
const tensorOf = (channels) => tf.tensor3d(ramps(channels), [height, width, channels], 'int32');

/** What sharp reads in a file, cut down to the given channels of its RGBA. */
async function reference(file, channels) {
  const rgba = await sharp(file).toColourspace('srgb').ensureAlpha().raw().toBuffer();
  const kept = [[0], [0, 3], [0, 1, 2], [0, 1, 2, 3]][channels - 1];
  return rgba.filter((_, at) => kept.includes(at % 4));
}

/** sharp takes libjpeg's accurate transform, where TensorFlow's default is the fast one. */
const accurately = (file, channels) =>
  decodeJpeg(file, channels, 1, true, false, 1, 'INTEGER_ACCURATE');

const drawn = drawnImages();
const drawnOf = (pattern) => drawn.filter(({ name }) => pattern.test(name));

function assertPixels(tensor, shape, expected, tolerance = 0) {
  assert.deepEqual([tensor.shape, tensor.dtype], [shape, 'int32']);
  const error = Math.max(...tensor.dataSync().map((value, at) => Math.abs(value - expected[at])));
  assert.equal(tensor.size, expected.length);
  assert.ok(error <= tolerance, `off by ${error}`);
}

for (const [kind, image, channels] of [
  ['a JPEG', picture().jpeg(), 3],
  ['a progressive JPEG', picture().jpeg({ progressive: true }), 3],
  ['a grey JPEG', picture().toColourspace('b-w').jpeg(), 1],
  ['a JPEG that Exif turns', picture().withMetadata({ orientation: 6 }).jpeg(), 3],
  ['a PNG', picture().png(), 3],
  ['an interlaced PNG', picture().png({ progressive: true }), 3],
  ['a PNG with alpha', picture(4).png(), 4],
  ['a grey PNG', picture().toColourspace('b-w').png(), 1],
  ['a grey PNG with alpha', picture(4).toColourspace('b-w').png(), 2],
  ['a PNG with a palette', picture().png({ colours: 4 }), 3],
  ['a PNG with a palette and alpha', picture(4).png({ palette: true }), 4],
]) {
  test(`decodes ${kind} as sharp does, also with bytes after its end`, async () => {
    const file = await image.toBuffer();
    for (const wanted of [0, 3, 4]) {
      const given = wanted || channels;
      assertPixels(accurately(file, wanted), [height, width, given], await reference(file, given));
    }
    const padded = new Uint8Array([0, ...file, 13, 10]).subarray(1);
    for (const decode of [decodeImage, decodePng, decodeBmp]) {
      assertPixels(decode(padded), [height, width, channels], decodeJpeg(file).dataSync());
    }
  });
}

test('a CMYK JPEG gives each colour as its ink times the black', async () => {
  const create = { width: 8, height: 8, channels: 3, background: '#c04020' };
  const file = await sharp({ create }).toColourspace('cmyk').jpeg({ quality: 100 }).toBuffer();
  const inks = sharp(file, { ignoreIcc: true }).pipelineColourspace('cmyk').toColourspace('cmyk');
  const [c, m, y, k] = await inks.raw().toBuffer();
  const rgb = [c, m, y].map((ink) => ((255 - ink) * (255 - k)) / 255);
  assertPixels(decodeJpeg(file), [8, 8, 3], Array(64).fill(rgb).flat(), 2);
});

test('one channel is the luma, also where TensorFlow refuses', () => {
  const files = drawnOf(/^BMP|CMYK|YCCK/);
  for (const { bytes } of files) {
    const colour = decodeImage(bytes, 3);
    const luma = colour.mul([0.299, 0.587, 0.114]).sum(2, true);
    assertPixels(decodeImage(bytes, 1), luma.shape, luma.dataSync(), 1.01);
  }
});

test('a file without alpha is opaque, whatever its depth', () => {
  for (const { bytes } of drawnOf(/^JPEG|^PNG (grey|palette) \d(?!.*tRNS)|^BMP (1|4|8|16|24) /)) {
    const opaque = decodeImage(bytes, 3).pad(
      [
        [0, 0],
        [0, 0],
        [0, 1],
      ],
      255,
    );
    assertPixels(decodeImage(bytes, 4), opaque.shape, opaque.dataSync());
  }
});

test('a PNG decodes despite a bad checksum or a wrong length in a chunk that it can spare', () => {
  const chunks = { gAMA: [0, 0, 1, 0], PLTE: [1, 2, 3, 4, 5, 6], tRNS: [9, 9, 9], zTXt: [7] };
  const file = png({ width: 2, type: 3, rows: [[0, 1, 0]], chunks });
  file[file.indexOf('gAMA') + 8] ^= 1;
  assertPixels(decodePng(file), [1, 2, 3], [4, 5, 6, 1, 2, 3]);
});

test('a BMP has the colours of its palette, with or without run lengths', () => {
  for (const { bytes, rgb } of drawnOf(/^BMP.*palette/)) {
    assert.deepEqual([...decodeBmp(bytes).dataSync()], rgb);
  }
  // A run of three alternating pixels, a move down and to the right, and a run past the row's end.
  const codes = [3, 0x12, 0, 2, 0, 1, 9, 0x22, 0, 1];
  const file = bmp({ width: 4, height: 2, bits: 4, palette: [0, 0x050505, 0x070707], codes });
  assertPixels(decodeBmp(file), [2, 4, 1], [0, 0, 0, 7, 5, 7, 5, 0]);
});

test("a BMP's masks say where its colours lie", () => {
  for (const [bits, masks, headerSize, row, expected] of [
    [16, [], 40, [0x1f, 0x40], [132, 0, 255]],
    [16, [0xf800, 0x7e0, 0x1f], 40, [0xe0, 0x0f], [8, 255, 0]],
    [32, [0xff, 0xff00, 0xff0000], 40, [1, 2, 3, 4], [1, 2, 3, 255]],
    [32, [0xff000000, 0xff0000, 0xff00, 0xff], 124, [1, 2, 3, 4], [4, 3, 2, 1]],
  ]) {
    const file = bmp({ width: 1, height: 1, bits, masks, headerSize, rows: [row] });
    assertPixels(decodeBmp(file), [1, 1, expected.length], expected);
  }
});

test('decodes a BMP from the bottom or the top, with a palette or 32 bits', () => {
  const rows = [
    [1, 2, 3],
    [4, 5, 6],
  ];
  const size = { width: 1, height: 2 };
  for (const [file, channels, expected] of [
    [{ ...size, bits: 24, rows }, 3, [6, 5, 4, 3, 2, 1]],
    [{ width: 1, height: -2, bits: 24, rows }, 3, [3, 2, 1, 6, 5, 4]],
    [{ ...size, bits: 8, rows: [[0], [1]], palette: [0x010203, 0x040506] }, 3, [4, 5, 6, 1, 2, 3]],
    [{ ...size, bits: 1, rows: [[0], [128]], palette: [0, 0xffffff] }, 1, [255, 0]],
    [{ ...size, bits: 32, rows, headerSize: 124 }, 4, [6, 5, 4, 0, 3, 2, 1, 0]],
  ]) {
    assertPixels(decodeBmp(bmp(file)), [2, 1, channels], expected);
  }
  assertPixels(
    decodeImage(bmp({ ...size, bits: 24, rows }), 4),
    [2, 1, 4],
    [6, 5, 4, 255, 3, 2, 1, 255],
  );
});

const greys = [0, 0x010101, 0x020202, 0x030303];

const animation = (size = 3) =>
  gif({
    width: size,
    height: size,
    palette: greys,
    frames: [1, 2, 3, 1].map((index) => ({ rows: [[index, 0]] })),
  });

test("a GIF's frames are cleared and undone as sharp does it", async () => {
  for (const { bytes } of drawnOf(/^GIF.*disposals/)) {
    const frames = decodeGif(bytes);
    // sharp fills a cleared frame that has no transparency with the background, unlike browsers.
    const blackened = Buffer.from(bytes);
    blackened.fill(0, 13, 16);
    const shown = sharp(blackened, { animated: true }).flatten({ background: 'black' });
    assertPixels(decodeGif(blackened), frames.shape, await shown.raw().toBuffer());
  }
});

test('a GIF gives all its frames or the first, and a still picture is one frame', () => {
  const frames = decodeGif(animation());
  assertPixels(decodeImage(animation(), 3), [4, 3, 3, 3], frames.dataSync());
  const first = frames.dataSync().subarray(0, 27);
  assertPixels(decodeImage(animation(), 0, 'int32', false), [3, 3, 3], first);
  assert.throws(() => decodePng(animation()), /GIF: it has 4 frames. Use decodeGif/);
  assertPixels(decodeGif(png({ width: 1, type: 0, rows: [[0, 9]] })), [1, 1, 1, 3], [9, 9, 9]);
});

test('a GIF needs no trailer and no screen size, and may have any extension', () => {
  const [plainText, unknown] = [
    [0x21, 1, 2, 7, 7, 1, 65, 0],
    [0x21, 0x42, 0],
  ];
  const frames = [
    { rows: [[1, 2]], transparent: 3, before: unknown },
    { rows: [[3]], before: plainText },
    { left: 2, rows: [[1]] },
  ];
  const file = gif({ width: 0, height: 0, palette: greys, frames }).subarray(0, -1);
  const expected = [1, 2, 3, 2, 3, 2].flatMap((grey) => [grey, grey, grey]);
  assertPixels(decodeGif(file), [3, 1, 2, 3], expected);
});

const flatJpeg = (size) => jpeg({ ...size, sampling: [[1, 1]], nextBlock: () => [72] });

test('tryRecoverTruncated gives the rows that a JPEG has, and grey for the rest', () => {
  const file = flatJpeg({ width: 8, height: 80 }).subarray(0, -12);
  const column = decodeJpeg(file, 1, 8, true, true).dataSync();
  assert.deepEqual([...column.slice(0, 5)], Array(5).fill(200));
  assert.deepEqual([...column.slice(6)], Array(4).fill(128));
});

test('a header that claims more pixels than the file can hold is refused at once', () => {
  const lying = flatJpeg({ width: 8, height: 8 });
  lying.writeUInt32BE(4000 * 65537, lying.indexOf('ffc0', 0, 'hex') + 5);
  const size = { width: 4000, height: 4000, rows: [] };
  for (const file of [lying, png({ ...size, type: 0 }), bmp({ ...size, bits: 24 })]) {
    assert.throws(
      () => decodeImage(file),
      /its header is wrong: \d+ bytes cannot hold 4000 × 4000/,
    );
  }
});

test('a picture past the limit is refused by its header', () => {
  const photo = flatJpeg({ width: 8, height: 8 });
  photo.writeUInt32BE(20000 * 65537, photo.indexOf('ffc0', 0, 'hex') + 5);
  const huge = { width: 20000, height: 20000, rows: [] };
  for (const file of [photo, png({ ...huge, type: 0 }), bmp({ ...huge, bits: 24 })]) {
    assert.throws(() => decodeImage(file), /20000 × 20000 pixels, and the limit is 128 million/);
  }
  assert.throws(() => decodeGif(animation(6000)), /4 frames of 6000 × 6000 pixels, and the limit/);
  assert.throws(() => decodePng(png({ width: 2e6, type: 0, rows: [] })), /for a side is 1000000/);
});

test('a file that cannot be read is told why, leaves no tensor, and the next one works', async () => {
  const [photo, goodPng] = await Promise.all([
    picture().jpeg().toBuffer(),
    picture().png().toBuffer(),
  ]);
  const twelveBits = Buffer.from(photo);
  twelveBits[photo.indexOf('ffc0', 0, 'hex') + 4] = 12;
  const scan = [0xff, 0xda, 0, 8, 1, 1, 0, 0, 0, 0];
  const progressive = await picture().jpeg({ progressive: true }).toBuffer();
  const manyScans = Buffer.from([...progressive.subarray(0, -2), ...Array(600).fill(scan).flat()]);
  const pixel = { width: 1, height: 1 };
  const overhanging = animation();
  // The last frame's descriptor, in which the width and the height follow the position.
  const descriptor = overhanging.lastIndexOf('2c00000000', -1, 'hex');
  overhanging.fill(255, descriptor + 5, descriptor + 9);
  const expected = decodeImage(photo).dataSync();
  const held = () => [tf.memory().numTensors, tf.backend().numDataIds(), tf.memory().tensorBytes];
  for (const [file, message] of [
    [photo.subarray(0, -40), /JPEG: the file is cut off.*tryRecoverTruncated/],
    [progressive.subarray(0, -40), /JPEG: the file is cut off.*tryRecoverTruncated/],
    [photo.subarray(0, 30), /JPEG: the file is cut off/],
    [twelveBits, /JPEG: Unsupported JPEG data precision 12/],
    [manyScans, /JPEG: it has more than 500 scans/],
    [goodPng.subarray(0, -40), /PNG: the file is cut off/],
    [png({ width: 1, height: 2, type: 0, rows: [[0, 1]] }), /PNG: Not enough image data/],
    [Buffer.from('\x89PNG\r\n\x1a\n\0\0\0\x04CgBI', 'latin1'), /Apple's CgBI variant/],
    [animation().subarray(0, -4), /GIF: the file is cut off/],
    [gif({ ...pixel, palette: [0, 1], frames: [{ rows: [[3]] }] }), /colour 3 of a palette of 2/],
    [overhanging, /GIF: its frames reach far outside the picture/],
    [gif({ ...pixel, frames: [] }), /GIF: it has no frame/],
    [bmp({ width: 9, height: 9, bits: 24, rows: [] }), /BMP: the file is cut off/],
    [bmp({ ...pixel, bits: 24, compression: 4, rows: [[0]] }), /BMP: .* and compression 4/],
    [await picture().webp().toBuffer(), /WebP/],
    [Buffer.from(photo.toString('base64')), /base64 text/],
    [Buffer.from('<!doctype html>'), /error page/],
    [Buffer.alloc(0), /an empty file/],
    ['photo.jpg', /Uint8Array or a Buffer, but got String/],
  ]) {
    const before = held();
    assert.throws(() => decodeImage(file), message);
    assert.deepEqual(held(), before);
    assertPixels(decodeImage(photo), [height, width, 3], expected);
  }
  assert.throws(() => decodeImage(photo, 2), /channels must be 0, 1, 3 or 4/);
  assert.throws(() => decodeImage(photo, 3, 'float32'), /dtype must be 'int32'/);
  assert.throws(() => decodeJpeg(photo, 3, 3), /ratio must be 1, 2, 4 or 8, not 3/);
  assert.throws(() => decodeJpeg(photo, 3, 1, true, false, 1, 'FLOAT'), /dctMethod must be '', /);
});

test('a picture takes a byte for each sample, and is the same under another backend', async () => {
  const file = await picture().png().toBuffer();
  const before = tf.memory().tensorBytes;
  const image = decodePng(file);
  assert.ok(tf.memory().tensorBytes - before < 2 * image.size);
  tf.setBackend('cpu');
  try {
    for (const each of [image.add(tf.scalar(0, 'int32')), decodePng(file)]) {
      assertPixels(each, [height, width, 3], ramps(3));
    }
  } finally {
    tf.setBackend('tensorflow');
  }
});

test('the codecs are loaded at the first picture', async () => {
  const { result } = await inApp(async (tf) => {
    const { Module } = WebAssembly;
    let compiled = 0;
    WebAssembly.Module = new Proxy(Module, {
      construct: (_, args) => ++compiled && new Module(...args),
    });
    const counts = [];
    for (const _ of [1, 2]) {
      tf.node.decodePng(await tf.node.encodePng(tf.zeros([1, 1, 1])));
      counts.push(compiled);
    }
    return counts;
  });
  assert.deepEqual(result, [1, 1]);
});

test('the recipe for sharp reads any photo upright, as RGB', async () => {
  const recipe = codeUnder('docs/images.md', 'Decoding without blocking', 'js');
  const require = (name) => (name === 'sharp' ? sharp : tf);
  const readPhoto = new Function('require', `${recipe}; return readPhoto;`)(require);
  const grey = picture(4).toColourspace('b-w').png();
  for (const image of [picture().webp({ lossless: true }), picture(4).png(), grey]) {
    const file = await image.toBuffer();
    assertPixels(
      await readPhoto(file, height, width),
      [height, width, 3],
      await reference(file, 3),
    );
  }
  const turned = await picture().withMetadata({ orientation: 3 }).png().toBuffer();
  const upright = tensorOf(3).reverse([0, 1]).dataSync();
  assertPixels(await readPhoto(turned, height, width), [height, width, 3], upright);
  assert.deepEqual((await readPhoto(turned, 224, 200)).shape, [224, 200, 3]);
});

test('encodePng loses nothing, with 1 to 4 channels', async () => {
  for (const channels of [1, 2, 3, 4]) {
    const file = await encodePng(tensorOf(channels), 9);
    assert.equal((await sharp(file).metadata()).channels, channels);
    assert.deepEqual([...(await reference(file, channels))], [...ramps(channels)]);
  }
  const floats = await encodePng(tf.tensor3d([-3, 7.9, 256.5], [1, 1, 3]));
  assert.deepEqual([...(await reference(floats, 3))], [0, 7, 255]);
});

test('encodeJpeg obeys its arguments', async () => {
  const describe = async (file) => {
    const { channels, isProgressive, chromaSubsampling, density, xmp } =
      await sharp(file).metadata();
    return [channels, isProgressive, chromaSubsampling, density, xmp?.toString()];
  };
  const plain = await encodeJpeg(tensorOf(3));
  assert.deepEqual(await describe(plain), [3, false, '4:2:0', 300, undefined]);
  const fine = await encodeJpeg(
    tensorOf(3),
    'rgb',
    100,
    true,
    false,
    false,
    'cm',
    100,
    100,
    '<x>é</x>',
  );
  assert.deepEqual(await describe(fine), [3, true, '4:4:4', 254, '<x>é</x>']);
  assertPixels(tensorOf(3), [height, width, 3], await reference(fine, 3), 4);
  assertPixels(decodeJpeg(await encodeJpeg(tensorOf(1))), [height, width, 1], ramps(1), 3);
  assert.deepEqual(await encodeJpeg(tensorOf(3), '', 95.9), plain);
});

test('the encoders name a wrong argument', async () => {
  await assert.rejects(
    encodeJpeg(tensorOf(4)),
    /\[21,35,4\]: it must be \[height, width, 1 or 3\]/,
  );
  await assert.rejects(encodeJpeg(tensorOf(3), 'grayscale'), /it must be \[height, width, 1\]/);
  await assert.rejects(
    encodeJpeg(tensorOf(3), '', 0.9),
    /quality goes from 0 to 100, so 0.9 would be 0/,
  );
  await assert.rejects(encodeJpeg(tensorOf(3), '', 101), /quality must be from 0 to 100, not 101/);
  await assert.rejects(encodeJpeg(tf.zeros([1, 70000, 1])), /dimension is 65500 pixels/);
  await assert.rejects(encodePng(tensorOf(3).expandDims()), /shape \[1,21,35,3\]/);
  await assert.rejects(encodePng(tf.zeros([0, 1, 3])), /it is empty/);
});
