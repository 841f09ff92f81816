// The codecs against the recorded answers of real TensorFlow, to the bit.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { tf } from './app.js';
import { digestOf, tensorflowCalls } from './tensorflow-calls.js';

const recorded = JSON.parse(readFileSync(new URL('tensorflow.json', import.meta.url)));

async function answer({ op, bytes, args, shape }) {
  if (shape) return digestOf([], await tf.node[op](tf.tensor([...bytes], shape, 'int32'), ...args));
  try {
    const image = tf.node[op](bytes, ...args);
    return digestOf(image.shape, Buffer.from(image.dataSync()));
  } catch (error) {
    return /the file is cut off/.test(error.message) ? 'refused' : error.message;
  }
}

test("every kind of file gives TensorFlow's pixels, and encodeJpeg gives its bytes", async () => {
  const answers = {};
  for (const [name, calls] of Object.entries(await tensorflowCalls())) {
    answers[name] = (await Promise.all(calls.map(answer))).join(' ');
  }
  assert.deepEqual(answers, recorded);
});
