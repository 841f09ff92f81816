import * as tf from '@tensorflow/tfjs-core';
import { report } from './four-kernels.js';

const [specifier, wasmPaths] = process.argv.slice(2);
const wasm = await import(specifier);
if (wasmPaths) wasm.setWasmPaths(wasmPaths);
console.log(JSON.stringify(await report(tf, wasm)));
