// Seeded image files of every colour type, depth, subsampling and interlacing.
import { bmp, gif, jpeg, packed, png, range } from './image-files.js';
import { Random } from './random.js';

/** Sizes on both sides of a block's edge, and of a vector's. */
const sizeFrom = (random) => ({ width: random.int(1, 70), height: random.int(1, 40) });
const bytesFrom = (random, count) => random.list(count, () => random.int(0, 255));
const paletteFrom = (random, count) => random.list(count, () => random.int(0, 0xffffff));

function drawJpeg(random, options) {
  const detail = () => [random.int(0, 11), random.pick([-1, 1]) * random.int(1, 12)];
  const nextBlock = () => [random.int(-127, 127), ...random.list(random.int(0, 5), detail)];
  const restartInterval = random.pick([0, 0, 1, 3]);
  return jpeg({ ...sizeFrom(random), nextBlock, restartInterval, ...options });
}

const lumaFactors = ['1x1', '2x1', '1x2', '2x2', '4x1', '4x2', '3x1', '1x4'];

function* jpegs(random) {
  const kinds = [
    ...['1x1', '2x2'].map((factors) => ['grey', [factors]]),
    ...lumaFactors.map((factors) => ['YCbCr', [factors, '1x1', '1x1']]),
    ['YCbCr', ['2x2', '2x1', '1x2']],
    ['RGB', ['1x1', '1x1', '1x1'], 0],
    ['CMYK', ['1x1', '1x1', '1x1', '1x1']],
    ['Adobe CMYK', ['1x1', '1x1', '1x1', '1x1'], 0],
    ['YCCK', ['2x2', '1x1', '1x1', '2x2'], 2],
  ];
  for (const [space, factors, transform] of kinds) {
    const sampling = factors.map((each) => each.split('x').map(Number));
    for (const copy of [1, 2]) {
      const bytes = drawJpeg(random, { sampling, transform });
      yield { name: `JPEG ${space} ${factors} #${copy}`, bytes };
    }
  }
}

/** The left, top, horizontal step and vertical step of each pass of an interlaced PNG. */
const adam7 = ['0088', '4088', '0448', '2044', '0224', '1022', '0112'];

/** Any bytes are valid pixels under any filter, if a palette has all its colours. */
function pngRows(random, { width, height }, bitsPerPixel, isInterlaced) {
  return (isInterlaced ? adam7 : ['0011']).flatMap((pass) => {
    const [left, top, across, down] = [...pass].map(Number);
    const rowBytes = Math.ceil((Math.ceil((width - left) / across) * bitsPerPixel) / 8);
    const row = () => [random.int(0, 4), ...bytesFrom(random, rowBytes)];
    return rowBytes > 0 ? random.list(Math.ceil((height - top) / down), row) : [];
  });
}

function* pngs(random) {
  const types = [
    { kind: 'grey', type: 0, samples: 1, depths: [1, 2, 4, 8, 16] },
    { kind: 'RGB', type: 2, samples: 3, depths: [8, 16] },
    { kind: 'palette', type: 3, samples: 1, depths: [1, 2, 4, 8] },
    { kind: 'grey and alpha', type: 4, samples: 2, depths: [8, 16] },
    { kind: 'RGBA', type: 6, samples: 4, depths: [8, 16] },
  ];
  for (const { kind, type, samples, depths } of types) {
    for (const depth of depths) {
      for (const variant of range(6)) {
        const [size, isInterlaced] = [sizeFrom(random), variant % 2 === 1];
        const rows = pngRows(random, size, samples * depth, isInterlaced);
        const chunks = [{}, { gAMA: [0, 0, 0xb1, 0x8f] }, { sRGB: [0] }][variant >> 1];
        if (type === 3) chunks.PLTE = bytesFrom(random, 3 << depth);
        if (type < 4 && variant % 3 === 1) {
          // No filter changes the first pixel, so the file has this colour.
          const first = (at) =>
            depth === 16
              ? rows[0].slice(1 + 2 * at, 3 + 2 * at)
              : [0, rows[0][1 + at] >> (8 - depth)];
          chunks.tRNS = type === 3 ? bytesFrom(random, depth) : range(samples).flatMap(first);
        }
        const traits = [...(isInterlaced ? ['interlaced'] : []), ...Object.keys(chunks)];
        const bytes = png({ ...size, depth, type, isInterlaced, rows, chunks });
        yield { name: `PNG ${kind} ${depth} bits [${traits}]`, bytes };
      }
    }
  }
}

/** With `disposals`, frames are cleared or undone. Otherwise they may overhang, which sharp misreads. */
function drawGif(random, depth, disposals) {
  const screen = { width: random.int(1, 90), height: random.int(1, 50) };
  const frames = random.list(random.int(1, 4), (index) => {
    const [width, height] = Object.values(screen).map((most) =>
      index ? random.int(1, most) : most,
    );
    const colour = () => random.int(0, 2 ** depth - 1);
    return {
      left: index && random.int(0, screen.width - (disposals ? width : 1)),
      top: index && random.int(0, screen.height - (disposals ? height : 1)),
      rows: random.list(height, () => random.list(width, colour)),
      palette: random.chance(0.3) ? paletteFrom(random, 2 ** depth) : undefined,
      isInterlaced: random.chance(),
      transparent: random.chance() ? colour() : undefined,
      disposal: random.pick(disposals ? [1, 2, 3] : [0, 1]),
    };
  });
  return gif({ ...screen, palette: paletteFrom(random, 2 ** depth), frames });
}

function* gifs(random) {
  for (const index of range(32)) {
    const [depth, disposals] = [1 + (index % 8), index >= 24];
    const name = `GIF ${depth} bits${disposals ? ' with disposals' : ''} #${index}`;
    yield { name, bytes: drawGif(random, depth, disposals) };
  }
}

/** Runs and literal stretches in turn. */
function runLengthCodes(indices, bits) {
  const literal = (part) => {
    const bytes = packed(part, bits);
    return [0, part.length, ...bytes, ...(bytes.length % 2 ? [0] : [])];
  };
  const runs = (part) => part.flatMap((index) => [1, ...packed([index], bits)]);
  const row = (all) =>
    all.length > 4 ? [...runs(all.slice(0, 2)), ...literal(all.slice(2))] : runs(all);
  return [...indices.flatMap((all) => [...row(all), 0, 0]), 0, 1];
}

function* bmps(random) {
  for (const bits of [1, 4, 8, 16, 24, 32]) {
    for (const variant of range(4)) {
      const { width, height } = sizeFrom(random);
      const headerSize = [40, 40, 108, 124][variant];
      const file = { width, height: variant % 2 ? -height : height, bits, headerSize };
      const name = `BMP ${bits} bits #${variant}`;
      const rows = random.list(height, () => bytesFrom(random, Math.ceil((width * bits) / 8)));
      if (bits > 8) {
        yield { name, bytes: bmp({ ...file, rows }) };
        const masks = bits === 16 ? [0xf800, 0x7e0, 0x1f] : [0xff, 0xff00, 0xff0000, 0xff000000];
        if (bits !== 24) yield { name: `${name} with masks`, bytes: bmp({ ...file, rows, masks }) };
        continue;
      }
      const palette = paletteFrom(random, 2 ** bits);
      const indices = random.list(height, () =>
        random.list(width, () => random.int(0, 2 ** bits - 1)),
      );
      const plain = bmp({ ...file, palette, rows: indices.map((row) => packed(row, bits)) });
      const shown = variant % 2 ? indices : indices.toReversed();
      const rgb = shown
        .flat()
        .flatMap((index) => [16, 8, 0].map((by) => (palette[index] >> by) & 255));
      yield { name: `${name} with a palette`, bytes: plain, rgb };
      if (bits === 1) continue;
      const codes = runLengthCodes(indices, bits);
      yield {
        name: `${name} with a palette and runs`,
        bytes: bmp({ ...file, palette, codes }),
        rgb,
      };
      const greys = range(256).map((level) => 0x010101 * level);
      if (bits === 8) yield { name, bytes: bmp({ ...file, palette: greys, rows }) };
    }
  }
}

/** Each has a `name` and `bytes`. A BMP with a palette also has its samples, in `rgb`. */
export const drawnImages = () =>
  [jpegs, pngs, gifs, bmps].flatMap((draw, seed) => [...draw(new Random(seed))]);
