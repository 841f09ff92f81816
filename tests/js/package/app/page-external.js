import * as tf from '@tensorflow/tfjs-core';
import * as wasm from 'tfjs-backend-xnnpack/external';
import { report } from './four-kernels.js';

globalThis.report = report(tf, wasm);
