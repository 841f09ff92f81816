import { loadGraphModel } from '@tensorflow/tfjs-converter';
import * as tf from '@tensorflow/tfjs-core';
import { loadLayersModel } from '@tensorflow/tfjs-layers';
import { upscale } from '../../upscale.js';

function colours({ data, width, height }) {
  const rgba = tf.tensor(new Int32Array(data), [1, height, width, 4]);
  return tf.slice(rgba, [0, 0, 0, 0], [1, height, width, 3]);
}

/** Each loads a task's model, and returns a function from an ImageData to the result. */
export const loaders = {
  async upscale() {
    const model = await loadLayersModel('/models/esrgan/model.json');
    return (image) => {
      const { data, width } = upscale(model, image);
      return new ImageData(data, width);
    };
  },

  /** Gives 17 joints as [y, x, score]. */
  async pose() {
    const model = await loadGraphModel('/models/movenet-lightning.json');
    return (image) => tf.tidy(() => tf.squeeze(model.execute(colours(image))).arraySync());
  },

  /** Gives a mask that is opaque where there is a person. */
  async segment() {
    const model = await loadGraphModel('/models/selfie.json');
    const mask = (image) => tf.mul(model.execute(tf.div(colours(image), 255)), [0, 0, 0, 255]);
    return (image) => {
      const values = tf.tidy(() => mask(image).dataSync());
      return new ImageData(new Uint8ClampedArray(values), image.width);
    };
  },
};
