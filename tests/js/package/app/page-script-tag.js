import { report } from './four-kernels.js';

globalThis.report = report(globalThis.tf, globalThis.tf.wasm);
