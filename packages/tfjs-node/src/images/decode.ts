import * as tf from '@tensorflow/tfjs';
import type { ByteStorage } from '../backend.js';
import { type DecodeOptions, decode, type Sink } from './codecs.js';
import { identify } from './formats.js';

function checkChoice<Value>(name: string, value: Value, choices: Value[]): void {
  if (choices.includes(value)) return;
  const spell = (each: Value) => (typeof each === 'string' ? `'${each}'` : String(each));
  const list = choices.map(spell).join(', ');
  throw new Error(`${name} must be ${list.replace(/,(?=[^,]*$)/, ' or')}, not ${spell(value)}`);
}

function checkArguments(channels: number, dtype = 'int32'): void {
  checkChoice('channels', channels, [0, 1, 3, 4]);
  if (dtype !== 'int32') throw new Error(`dtype must be 'int32', not '${dtype}'. Cast the result`);
}

/** The samples stay bytes, unless the program has selected a backend of another package. */
function tensorOf(shape: number[], writeTo: (sink: Sink) => void): tf.Tensor {
  const fill = (samples: Uint8Array | Int32Array) => {
    let length = 0;
    writeTo((bytes) => {
      samples.set(bytes, length);
      length += bytes.length;
    });
    return samples;
  };
  const backend: tf.KernelBackend & Partial<ByteStorage> = tf.backend();
  if (backend.writeBytes === undefined) {
    return tf.tensor(fill(new Int32Array(tf.util.sizeFromShape(shape))), shape, 'int32');
  }
  const dataId = backend.writeBytes(shape, fill);
  return tf.engine().makeTensorFromTensorInfo({ dataId, shape, dtype: 'int32' });
}

function decodeStill(contents: Uint8Array, options: DecodeOptions): tf.Tensor3D {
  const { format, bytes } = identify(contents);
  return decode(format, bytes, options, ([frames, ...shape], writeTo) => {
    if (frames > 1) throw new Error(`it has ${frames} frames. Use decodeGif or decodeImage`);
    return tensorOf(shape, writeTo) as tf.Tensor3D;
  });
}

/**
 * Decodes a JPEG to int32 `[height, width, channels]`.
 * @param channels 1 for grey, 3 for RGB, or 0 for what the file has.
 * @param ratio Divides the width and the height by 1, 2, 4 or 8, which saves time and memory.
 * @param fancyUpscaling Interpolates the colour planes, and does not just repeat their samples.
 * @param tryRecoverTruncated Gives what there is of a file that is cut off, and grey for the rest.
 * @param acceptableFraction The part of the rows that a cut file must have. The rest are black.
 * @param dctMethod 'INTEGER_ACCURATE', or 'INTEGER_FAST', which '' stands for.
 */
export function decodeJpeg(
  contents: Uint8Array,
  channels = 0,
  ratio = 1,
  fancyUpscaling = true,
  tryRecoverTruncated = false,
  acceptableFraction = 1,
  dctMethod = '',
): tf.Tensor3D {
  checkArguments(channels);
  checkChoice('ratio', ratio, [1, 2, 4, 8]);
  checkChoice('dctMethod', dctMethod, ['', 'INTEGER_FAST', 'INTEGER_ACCURATE']);
  if (Number.isNaN(Number(acceptableFraction))) {
    throw new Error(`acceptableFraction must be a number, not ${acceptableFraction}`);
  }
  return decodeStill(contents, {
    channels,
    ratio,
    fancyUpscaling,
    tryRecoverTruncated,
    acceptableFraction,
    accurateDct: dctMethod === 'INTEGER_ACCURATE',
  });
}

/**
 * Decodes a PNG to int32 `[height, width, channels]`, with 8 bits to a sample.
 * @param channels 1 for grey, 3 for RGB, 4 for RGBA, or 0 for what the file has.
 */
export function decodePng(contents: Uint8Array, channels = 0, dtype = 'int32'): tf.Tensor3D {
  checkArguments(channels, dtype);
  return decodeStill(contents, { channels });
}

/** Decodes a BMP to int32 `[height, width, channels]`. `channels` is as for `decodePng`. */
export function decodeBmp(contents: Uint8Array, channels = 0): tf.Tensor3D {
  return decodePng(contents, channels);
}

/** Decodes a GIF to int32 `[frames, height, width, 3]`. */
export function decodeGif(contents: Uint8Array): tf.Tensor4D {
  const { format, bytes } = identify(contents);
  return decode(format, bytes, { channels: 3 }, tensorOf) as tf.Tensor4D;
}

/**
 * Decodes a JPEG, PNG or BMP to int32 `[height, width, channels]`, or a GIF as `decodeGif` does.
 * @param expandAnimations If false, a GIF gives its first frame, as `[height, width, 3]`.
 */
export function decodeImage(
  content: Uint8Array,
  channels = 0,
  dtype = 'int32',
  expandAnimations = true,
): tf.Tensor3D | tf.Tensor4D {
  checkArguments(channels, dtype);
  if (identify(content).format !== 'GIF') return decodeStill(content, { channels });
  if (expandAnimations) return decodeGif(content);
  return decodeStill(content, { channels: 3, firstFrameOnly: true });
}
