import { resolve } from 'node:path';
import type { io } from '@tensorflow/tfjs';
import { isFileUrl, isUrl, pathOf } from './addresses.js';
import { loadModel } from './load-model.js';
import { otherFormatOf } from './other-formats.js';
import { saveModel } from './save-model.js';

/** Loads a model from its model.json or its folder, or saves one into a folder. */
export function fileSystem(
  path: string | string[],
  options?: io.LoadOptions,
): Required<io.IOHandler> {
  if (typeof path !== 'string') {
    throw new Error(
      'tf.io.fileSystem needs the path of a model.json or a folder, as one string. A model that is ' +
        'a .pb file and a weights manifest must be converted again with tensorflowjs_converter.',
    );
  }
  const absolute = resolve(path);
  return {
    load: () => loadModel(absolute, options ?? {}),
    save: (artifacts) => saveModel(absolute, artifacts),
  };
}

/** @internal A router answers null to an address that is not its own, which tfjs's types omit. */
export function routeFileUrl(url: string | string[], options?: io.LoadOptions): io.IOHandler {
  if (![url].flat().every(isFileUrl)) return null as never;
  return fileSystem(typeof url === 'string' ? pathOf(url) : url, options);
}

/** @internal Takes a bare 'model.onnx' too, for which tfjs would only say that it is no URL. */
export function routeLoad(url: string | string[], options?: io.LoadOptions): io.IOHandler {
  const isOtherFormat = typeof url === 'string' && !isUrl(url) && otherFormatOf(url);
  return isOtherFormat ? fileSystem(url, options) : routeFileUrl(url, options);
}
