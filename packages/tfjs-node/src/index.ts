import * as tf from '@tensorflow/tfjs';
import { version as ownVersion } from '../package.json';
import { type JitApi, startBackend } from './backend.js';
import { csv } from './csv.js';
import { fileSystem, routeFileUrl, routeLoad } from './file-system.js';
import { decodeBmp, decodeGif, decodeImage, decodeJpeg, decodePng } from './images/decode.js';
import { encodeJpeg, encodePng } from './images/encode.js';
import { loadWeights } from './load-weights.js';
import { ProgressBar } from './progress-bar.js';
import * as unsupported from './unsupported.js';

export * from '@tensorflow/tfjs';

export const version = { ...tf.version, 'tfjs-node': ownVersion };

function nodeHTTPRequest(
  path: string,
  requestInit?: RequestInit,
  weightPathPrefix?: string,
): tf.io.IOHandler {
  return tf.io.http(path, { requestInit, weightPathPrefix });
}

export const io: typeof tf.io & {
  fileSystem: typeof fileSystem;
  nodeHTTPRequest: typeof nodeHTTPRequest;
} = { ...tf.io, fileSystem, loadWeights, nodeHTTPRequest };

/** @internal The types keep tfjs's namespace, which also holds types such as tf.data.Dataset. */
export const data = { ...tf.data, csv };

export const node = {
  decodeImage,
  decodeBmp,
  decodeGif,
  decodeJpeg,
  decodePng,
  encodeJpeg,
  encodePng,
  ...unsupported,
};

const backendApi = startBackend();
export const jit: JitApi['jit'] = backendApi.jit;
export const int8Report: JitApi['int8Report'] = backendApi.int8Report;
export const whyNotReplayed: JitApi['whyNotReplayed'] = backendApi.whyNotReplayed;
export const disposeRecordings: JitApi['disposeRecordings'] = backendApi.disposeRecordings;

tf.io.registerLoadRouter(routeLoad);
tf.io.registerSaveRouter(routeFileUrl);
tf.registerCallbackConstructor(1, ProgressBar);
