import type {
  DrawAttrs,
  DrawInputs,
  FromPixelsAttrs,
  FromPixelsInputs,
  KernelConfig,
} from '@tensorflow/tfjs-core';
import { Op } from '../../generated/ops.js';
import { toRgbaParams } from '../../generated/params.js';
import { check, checkDtype, checkRank, reshaped } from '../../ops/index.js';
import { checkedSize } from '../../runtime/limits.js';
import { type Context, kernel, type TensorInfo } from './kernel.js';

type Source = FromPixelsInputs['pixels'];
type Context2d = CanvasRenderingContext2D | OffscreenCanvasRenderingContext2D;

/** Rows of pixels, each the four bytes red, green, blue and alpha. */
interface Pixels {
  data: Uint8Array | Uint8ClampedArray;
  width: number;
  height: number;
}

const bytesPerPixel = 4;
const opaque = 255;

/** Kept between calls, as a video's frames all have one size. */
let spareContext: Context2d | undefined;

function newContext(): Context2d {
  const settings = { willReadFrequently: true };
  if (typeof document !== 'undefined') {
    return document.createElement('canvas').getContext('2d', settings) as Context2d;
  }
  check(typeof OffscreenCanvas !== 'undefined', () => 'this source needs an OffscreenCanvas');
  return new OffscreenCanvas(1, 1).getContext('2d', settings) as Context2d;
}

/** Reads a source that gives up its pixels only by being drawn. */
function capture(source: CanvasImageSource, width: number, height: number): Pixels {
  const context = spareContext ?? newContext();
  // A source from another origin makes a canvas unreadable for good, so one that throws is dropped.
  spareContext = undefined;
  const { canvas } = context;
  // Drawing in the 'copy' mode would spare the clearing, but Chromium then rounds differently.
  if (canvas.width === width && canvas.height === height) context.clearRect(0, 0, width, height);
  else Object.assign(canvas, { width, height });
  context.drawImage(source, 0, 0, width, height);
  const pixels = context.getImageData(0, 0, width, height);
  spareContext = context;
  return pixels;
}

/** tfjs-core has checked the source's class. Workers and Node lack most of those classes. */
function pixelsOf(source: Source): Pixels {
  if ('data' in source && ArrayBuffer.isView(source.data)) return source;
  const [width, height] =
    'videoWidth' in source
      ? [source.videoWidth, source.videoHeight]
      : [source.width, source.height];
  check(width > 0 && height > 0, () => `the source is ${width}x${height}: has it loaded yet?`);
  // A canvas that is drawn with WebGL has no 2d context.
  const own = 'getContext' in source ? source.getContext('2d') : null;
  const { data } =
    own?.getImageData(0, 0, width, height) ?? capture(source as CanvasImageSource, width, height);
  return { data, width, height };
}

/** Each canvas's last pixels. Filling new pages for every frame would take a third of the time. */
const drawnWords = new WeakMap<object, Int32Array<ArrayBuffer>>();

function wordsFor(canvas: object, count: number): Int32Array<ArrayBuffer> {
  const last = drawnWords.get(canvas);
  const words = last?.length === count ? last : new Int32Array(count);
  drawnWords.set(canvas, words);
  return words;
}

function toImageData(
  context: Context,
  image: TensorInfo,
  canvas: object,
  alpha: number,
): ImageData {
  checkDtype('image', image, ['float32', 'int32']);
  if (image.shape.length !== 2) checkRank('image', image, 3);
  const [height, width, depth = 1] = image.shape;
  const packed = context.run(
    Op.toRgba,
    [reshaped(image, [height * width, depth])],
    { shape: [height * width], dtype: 'int32' },
    toRgbaParams(Math.round(opaque * alpha)),
  );
  const words = wordsFor(canvas, height * width);
  context.readInto(packed, words);
  return new ImageData(new Uint8ClampedArray(words.buffer), width, height);
}

export const pixelConfigs: KernelConfig[] = [
  kernel<FromPixelsInputs, FromPixelsAttrs>('FromPixels', (context, { pixels }, attrs) => {
    const { numChannels = 3 } = attrs;
    const { data, width, height } = pixelsOf(pixels);
    const shape = [height, width, numChannels];
    checkedSize(shape);
    check(numChannels <= bytesPerPixel, () => `a pixel has 4 channels, not ${numChannels}`);
    const count = height * width;
    check(
      numChannels < bytesPerPixel || data.length === count * bytesPerPixel,
      () => `${width}x${height} pixels are ${count * bytesPerPixel} bytes, not ${data.length}`,
    );
    // As in tfjs-core, missing bytes are zeros and spare ones are ignored.
    const rgba = context.uploadBytes([count, bytesPerPixel], (bytes) => {
      bytes.set(data.subarray(0, bytes.length));
      bytes.fill(0, data.length);
    });
    if (numChannels === bytesPerPixel) return reshaped(rgba, shape);
    const output = { shape: [count, numChannels], dtype: 'int32' as const };
    return reshaped(context.run(Op.fromRgba, [rgba], output), shape);
  }),

  kernel<DrawInputs, DrawAttrs>('Draw', (context, { image }, { canvas, options }) => {
    const type = options?.contextOptions?.contextType || '2d';
    // GPU backends draw on a context of their own name. Ours is the 2d one.
    check(
      type === '2d' || type === 'wasm',
      () => `the context type ${type} is not supported, only 2d`,
    );
    const target = canvas.getContext('2d', options?.contextOptions?.contextAttributes ?? {});
    check(target !== null, () => 'the canvas has no 2d context');
    const pixels = toImageData(context, image, canvas, options?.imageOptions?.alpha || 1);
    canvas.width = pixels.width;
    canvas.height = pixels.height;
    (target as CanvasRenderingContext2D).putImageData(pixels, 0, 0);
    // tf.browser.draw drops the result without disposing it, so there must be none.
    return [];
  }),
];
