/** Sequence models with seeded weights. Each builder returns the model's forward function. */

import * as tf from '@tensorflow/tfjs-core';
import { layers, sequential } from '@tensorflow/tfjs-layers';
import { seededWeights } from './noise.js';

function dense(weight, inputs, outputs) {
  const [kernel, bias] = [weight(inputs, outputs), weight(outputs)];
  return (x) => tf.add(tf.matMul(x, kernel), bias);
}

function layerNorm(weight, width) {
  const [scale, offset] = [weight(width), weight(width)];
  return (x) => {
    const { mean, variance } = tf.moments(x, -1, true);
    const normalized = tf.mul(tf.sub(x, mean), tf.rsqrt(tf.add(variance, 1e-5)));
    return tf.add(tf.mul(normalized, scale), offset);
  };
}

function selfAttention(weight, width, heads, linear) {
  const [query, key, value, output] = Array.from({ length: 4 }, () => linear(weight, width, width));
  const depth = width / heads;
  const byHead = (x) => tf.transpose(tf.reshape(x, [x.shape[0], -1, heads, depth]), [0, 2, 1, 3]);
  return (x) => {
    const scores = tf.matMul(byHead(query(x)), byHead(key(x)), false, true);
    const mixed = tf.matMul(tf.softmax(tf.mul(scores, depth ** -0.5)), byHead(value(x)));
    return output(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), x.shape));
  };
}

const gelu = (x) => tf.mul(tf.mul(x, 0.5), tf.add(tf.erf(tf.mul(x, Math.SQRT1_2)), 1));

export function encoderBlock(weight, width, heads, { norm = layerNorm, linear = dense } = {}) {
  const [attentionNorm, feedNorm] = [norm(weight, width), norm(weight, width)];
  const attend = selfAttention(weight, width, heads, linear);
  const [expand, project] = [linear(weight, width, 4 * width), linear(weight, 4 * width, width)];
  return (x) => {
    const attended = tf.add(x, attend(attentionNorm(x)));
    return tf.add(attended, project(gelu(expand(feedNorm(attended)))));
  };
}

/** Two pre-norm encoder blocks with four heads, written in plain ops. */
function transformer([, , width]) {
  const weight = seededWeights();
  const blocks = Array.from({ length: 2 }, () => encoderBlock(weight, width, 4));
  return (input) => blocks.reduce((x, block) => block(x), input);
}

/** A tfjs-layers LSTM of 64 units: thousands of tiny ops. */
function lstm([, ...inputShape]) {
  const layer = layers.lstm({
    inputShape,
    units: 64,
    returnSequences: true,
    recurrentActivation: 'sigmoid',
    recurrentInitializer: 'zeros',
  });
  const model = sequential({ layers: [layer] });
  const weight = seededWeights();
  tf.tidy(() => model.setWeights(model.weights.map(({ shape }) => weight(...shape))));
  return (x) => model.predict(x);
}

export const builders = { transformer, lstm };
