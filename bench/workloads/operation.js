import * as tf from '@tensorflow/tfjs-core';
import { noise, seededWeights } from '../models/noise.js';

/**
 * Times `operate(...inputs, ...weights)`. The weights are uploaded once. Each run uploads other
 * inputs than the last and reads every output; its `kernelMs` leaves both out.
 */
export function operation({ inputs, weights = [], operate }) {
  const weight = seededWeights();
  const constants = weights.map((shape) => weight(...shape));
  const valueSets = [0, 100].map((seed) =>
    inputs.map((shape, i) => noise(tf.util.sizeFromShape(shape), seed + i)),
  );
  return async (run) => {
    const tensors = valueSets[run % 2].map((values, i) => tf.tensor(values, inputs[i]));
    let outputs;
    const { kernelMs } = await tf.backend().time(() => {
      outputs = tf.tidy(() => [operate(...tensors, ...constants)].flat());
    });
    for (const output of outputs) output.dataSync();
    tf.dispose([tensors, outputs]);
    return { kernelMs };
  };
}
