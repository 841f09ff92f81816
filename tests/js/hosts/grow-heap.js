// Has workers fill and copy memory that the heap has just gained, and prints what came of it.
import * as tf from '@tensorflow/tfjs-core';
import { getThreadsCount, setThreadsCount } from 'tfjs-backend-xnnpack';

const factory = tf.findBackendFactory('wasm');
// The default count is what asks the host about its environment and its memory.
await tf.setBackend('wasm');
tf.removeBackend('wasm');
tf.registerBackend('wasm', factory);
setThreadsCount(3);
await tf.setBackend('wasm');

const heaps = new Set();
let wrong = 0;
async function check(y, expected) {
  const values = await y.data();
  for (let i = 0; i < values.length; i++) wrong += values[i] !== expected(i);
  heaps.add(tf.memory().heapBytes);
}

for (let side = 300; side <= 1000; side += 100) {
  const ones = tf.ones([side, side]);
  await check(tf.matMul(ones, ones), () => side);
  await check(tf.tile(tf.range(0, side), [2 * side]), (i) => i % side);
  await check(tf.pad(tf.ones([side]), [[0, 2 * side * side]]), (i) => Number(i < side));
}
console.log(JSON.stringify({ threads: getThreadsCount(), heaps: heaps.size, wrong }));
