import { readFileSync } from 'node:fs';
import * as tf from '@tensorflow/tfjs';

/** The backend's private hook, which its js/tfjs/registration.ts defines. */
interface Internals {
  kernelConfigs: tf.KernelConfig[];
  startSync(readBinary: (name: string) => Uint8Array): tf.KernelBackend;
}

/** A private method of the backend, which its js/tfjs/backend.ts describes. */
export interface ByteStorage {
  writeBytes(shape: number[], fill: (bytes: Uint8Array) => void): object;
}

/** The part of the backend's API that this package exports too. */
export interface JitApi {
  jit<Target extends object>(
    functionOrModel: Target,
    options?: { precision?: 'float32' | 'int8' },
  ): Target;
  int8Report(model: object): {
    inInt8: string[];
    inFloat32: string[];
    reason: string | null;
    error: number;
  };
  whyNotReplayed(jitted: object): string | null;
  disposeRecordings(jitted: object): void;
}

/** The name and the priority that @tensorflow/tfjs-node has. */
const backendName = 'tensorflow';
const priority = 3;

/** Human stays on the 'tensorflow' backend only if that has a binding with a version. */
const binding = { TF_Version: 'xnnpack', isUsingGpuDevice: () => false };

const readBinary = (name: string) =>
  readFileSync(require.resolve(`tfjs-backend-xnnpack/dist/xnnpack-${name}.wasm`));

/** The backend is an optional peer, so that no package manager looks for its name in a registry. */
function requireBackend() {
  try {
    require.resolve('tfjs-backend-xnnpack/register');
  } catch (cause) {
    throw new Error(
      'tfjs-node-xnnpack needs tfjs-backend-xnnpack. Install its tarball, of the same version, in ' +
        'the same project.',
      { cause },
    );
  }
  // An app may have a second tfjs-core, which the default entry point would load.
  return require('tfjs-backend-xnnpack/register');
}

/** Registers and selects the backend, so that an op works as soon as this returns. */
export function startBackend(): JitApi {
  const api = requireBackend().registerOn(tf);
  const internals: Internals = api.BackendWasm[Symbol.for('tfjs-backend-xnnpack.internals')];
  const start = () => Object.assign(internals.startSync(readBinary), { binding });
  // tfjs's engine outlives its modules under jest.resetModules, and still has the backend then.
  if (!tf.findBackendFactory(backendName)) {
    // The engine would turn a failure inside the factory into a mere warning.
    const unused = [start()];
    for (const config of internals.kernelConfigs) tf.registerKernel({ ...config, backendName });
    tf.registerBackend(backendName, () => unused.pop() ?? start(), priority);
  }
  tf.setBackend(backendName);
  return api;
}
