const tf = require('@tensorflow/tfjs-core');
const wasm = require(process.argv[2]);

import('./four-kernels.js').then(async ({ report }) => {
  console.log(JSON.stringify(await report(tf, wasm)));
});
