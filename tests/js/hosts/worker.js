// A Cloudflare Worker. The test puts the docs' step for edge runtimes before it.
import * as tf from '@tensorflow/tfjs-core';
import * as wasm from 'tfjs-backend-xnnpack/external';
import { report } from '../package/app/four-kernels.js';

/** Every value of the result is `side`. */
function product(side) {
  return tf.tidy(() => tf.matMul(tf.ones([side, side]), tf.ones([side, side])));
}

async function readProduct(side) {
  const y = product(side);
  const values = await y.data();
  y.dispose();
  return [...new Set(values)];
}

// No timer may be set here, outside any request.
const atStartup = { report: await report(tf, wasm), longRead: await readProduct(800) };

let longReads = 0;

const routes = {
  startup: () => atStartup,
  product: readProduct,
  /** Answers while its work is still pending. */
  unread: (side) => product(side).shape,
  /** Answers while its read still waits, and workerd then drops that read's turns. */
  abandoned: (side) => readProduct(side) && null,
  async long(side) {
    longReads++;
    return readProduct(side).finally(() => longReads--);
  },
  longReads: () => longReads,
};

export default {
  async fetch({ url }) {
    const [, route, side] = new URL(url).pathname.split('/');
    return Response.json(await routes[route](Number(side)));
  },
};
