import { loadGraphModel } from '@tensorflow/tfjs-converter';
import * as tf from '@tensorflow/tfjs-core';
import { loadLayersModel } from '@tensorflow/tfjs-layers';
import './esrgan-layers.js';

const batchOf = (image) => tf.expandDims(tf.browser.fromPixels(image));

/** The scope closes before the read, so the backend lets the page run while it computes. */
async function evaluate(compute) {
  const result = tf.tidy(compute);
  try {
    return await result.data();
  } finally {
    result.dispose();
  }
}

async function evaluateImage(width, computeRgba) {
  return new ImageData(new Uint8ClampedArray(await evaluate(computeRgba)), width);
}

/**
 * Each loads a task's model with the given load options, and returns a function from an ImageData
 * to the result.
 */
export const loaders = {
  /** Gives a mask that is opaque where there is a person. */
  async segment(transform, options) {
    const model = transform(await loadGraphModel('models/selfie.json', options));
    return (image) =>
      evaluateImage(image.width, () =>
        tf.mul(model.execute(tf.div(batchOf(image), 255)), [0, 0, 0, 255]),
      );
  },

  /** Gives six candidates, each with a score and 17 joints. A joint's x and y run from 0 to 1. */
  async pose(transform, options) {
    const model = transform(await loadGraphModel('models/movenet-multipose.json', options));
    const [candidates, joints] = [6, 17];
    return async (image) => {
      const values = await evaluate(() => model.execute(batchOf(image)));
      const length = values.length / candidates;
      return Array.from({ length: candidates }, (_, i) => {
        const row = values.subarray(i * length, (i + 1) * length);
        const jointAt = (_, j) => ({ y: row[3 * j], x: row[3 * j + 1], score: row[3 * j + 2] });
        return { score: row.at(-1), joints: Array.from({ length: joints }, jointAt) };
      });
    };
  },

  /** Gives the image at four times the width and height. */
  async upscale(transform, options) {
    const model = await loadLayersModel('models/esrgan/model.json', options);
    // The model has layers of its own, for which `jit` needs a function to vouch.
    const predict = transform((batch) => model.predict(batch));
    return (image) =>
      evaluateImage(4 * image.width, () => {
        const colours = tf.mul(predict(tf.div(batchOf(image), 255)), 255);
        return tf.concat([colours, tf.fill([...colours.shape.slice(0, 3), 1], 255)], 3);
      });
  },
};
