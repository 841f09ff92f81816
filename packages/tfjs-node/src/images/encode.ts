import * as tf from '@tensorflow/tfjs';
import { encode } from './codecs.js';

const channelsOfFormat = { '': [1, 3], grayscale: [1], rgb: [3] };
/** JFIF's codes. */
const densityUnits = { in: 1, cm: 2 };
const xmpNamespace = 'http://ns.adobe.com/xap/1.0/\0';
const mostSegmentBytes = 65533;

/** Drops the fraction, as tfjs-node does, so that a computed value such as 0.55 * 100 works. */
function wholeNumber(name: string, value: number, least: number, most: number): number {
  if (value >= least && value < most + 1) return Math.trunc(value);
  throw new Error(`${name} must be from ${least} to ${most}, not ${value}`);
}

/** Drops fractions, as tfjs-node does, but clamps what would wrap around there. */
async function bytesOf(image: tf.Tensor3D, allowedChannels: number[]): Promise<Uint8ClampedArray> {
  if (image.shape.length !== 3 || !allowedChannels.includes(image.shape[2])) {
    const expected = `[height, width, ${allowedChannels.join(' or ')}]`;
    throw new Error(`Cannot encode a tensor of shape [${image.shape}]: it must be ${expected}`);
  }
  if (image.dtype !== 'float32') return new Uint8ClampedArray(await image.data());
  const whole = tf.floor(image);
  try {
    return new Uint8ClampedArray(await whole.data());
  } finally {
    whole.dispose();
  }
}

/** Encodes `[height, width, 1 or 3]` values from 0 to 255 as a JPEG. */
export async function encodeJpeg(
  image: tf.Tensor3D,
  format: '' | 'grayscale' | 'rgb' = '',
  quality = 95,
  progressive = false,
  optimizeSize = false,
  chromaDownsampling = true,
  densityUnit: 'in' | 'cm' = 'in',
  xDensity = 300,
  yDensity = 300,
  xmpMetadata = '',
): Promise<Uint8Array> {
  if (!Object.hasOwn(channelsOfFormat, format)) {
    throw new Error(`format must be '', 'grayscale' or 'rgb', not '${format}'`);
  }
  if (!Object.hasOwn(densityUnits, densityUnit)) {
    throw new Error(`densityUnit must be 'in' or 'cm', not '${densityUnit}'`);
  }
  if (quality > 0 && quality < 1) {
    throw new Error(`quality goes from 0 to 100, so ${quality} would be 0. Multiply it by 100`);
  }
  const mostXmpBytes = mostSegmentBytes - xmpNamespace.length;
  wholeNumber('The size of xmpMetadata', Buffer.byteLength(xmpMetadata), 0, mostXmpBytes);
  const metadata = Buffer.from(xmpMetadata && xmpNamespace + xmpMetadata);
  const args = [
    ...image.shape,
    wholeNumber('quality', quality, 0, 100),
    ...[progressive, optimizeSize, chromaDownsampling].map(Boolean),
    densityUnits[densityUnit],
    wholeNumber('xDensity', xDensity, 1, 65535),
    wholeNumber('yDensity', yDensity, 1, 65535),
    metadata.length,
  ];
  const samples = await bytesOf(image, channelsOfFormat[format]);
  return encode('codec_encode_jpeg', args, samples, metadata);
}

/**
 * Encodes `[height, width, 1 to 4]` values from 0 to 255 as a PNG.
 * @param compression zlib's level, from 0 to 9, or -1 for its default.
 */
export async function encodePng(image: tf.Tensor3D, compression = 1): Promise<Uint8Array> {
  const args = [...image.shape, wholeNumber('compression', compression, -1, 9)];
  return encode('codec_encode_png', args, await bytesOf(image, [1, 2, 3, 4]));
}
