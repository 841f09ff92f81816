import * as tf from '@tensorflow/tfjs-core';
import * as wasm from 'tfjs-backend-xnnpack';
import * as external from 'tfjs-backend-xnnpack/external';
import { registerOn } from 'tfjs-backend-xnnpack/register';
import { report } from './four-kernels.js';

/** The signatures of tfjs-backend-wasm. */
interface OldApi {
  BackendWasm: { prototype: tf.KernelBackend };
  setWasmPath(path: string, usePlatformFetch?: boolean): void;
  setWasmPaths(paths: string | { 'tfjs-backend-wasm.wasm'?: string }, platform?: boolean): void;
  setThreadsCount(numThreads: number): void;
  getThreadsCount(): number;
  version_wasm: string;
}

export const apis = (): OldApi[] => [wasm, external, registerOn(tf)];
export const config: tf.KernelConfig = wasm.fusedConv2DConfig;
// @ts-expect-error The declarations are real, not `any`.
export const count: () => string = wasm.getThreadsCount;
export const scaled: (x: tf.Tensor, by: number) => tf.Tensor = wasm.jit(
  (x: tf.Tensor, by: number) => tf.mul(x, by),
);
export const options: wasm.JitOptions = { precision: 'int8' };
export const memory = (): number[] => [tf.memory().heapBytes, tf.memory().numTensors];

report(tf, wasm).then((result) => console.log(JSON.stringify(result)));
