import {
  engine,
  env,
  getBackend,
  getKernel,
  getKernelsForBackend,
  type KernelConfig,
  registerBackend,
  registerKernel,
  removeBackend,
  unregisterKernel,
} from '@tensorflow/tfjs-core';
import type { BinarySource, SyncBinarySource } from '../loader/binary.js';
import { type Settings, settings, shareSettings } from '../loader/settings.js';
import { BackendWasm } from './backend.js';
import { registerFlags } from './flags.js';
import { kernelConfigs } from './kernels/index.js';
import { startBackend, startBackendSync } from './start.js';

const backendName = 'wasm';
/** Above cpu and below the GPU backends. */
const priority = 2;
const tooLate =
  "tfjs-backend-xnnpack is not in use: another 'wasm' backend has already started. " +
  'Import it before tf.setBackend or tf.ready.';

function registerKernelsAndFlags(): void {
  registerFlags(env());
  kernelConfigs.forEach(registerKernel);
}

function unregisterKernels(): void {
  for (const { kernelName } of getKernelsForBackend(backendName)) {
    unregisterKernel(kernelName, backendName);
  }
}

/** Another 'wasm' package replaces most kernels when imported. An app overrides a few at most. */
function displacedByAnotherPackage(): boolean {
  const ours = kernelConfigs.filter(
    (config) => getKernel(config.kernelName, backendName) === config,
  );
  return ours.length < kernelConfigs.length / 2;
}

function restoreKernels(configs: readonly KernelConfig[]): void {
  for (const config of configs) {
    const present = getKernel(config.kernelName, backendName);
    if (present === config) continue;
    if (present) unregisterKernel(config.kernelName, backendName);
    registerKernel(config);
  }
}

/**
 * A library may import tfjs-backend-wasm at any time. The engine refuses that package's backend, as
 * the name is taken, but lets its kernels replace ours, and they cannot run on our backend. Nothing
 * announces a new kernel, so the refusal is the sign to put ours back.
 */
function defendKernels(factory: Factory): void {
  const tfEngine = engine();
  const { registerBackend } = tfEngine;
  tfEngine.registerBackend = (name, ...rest) => {
    if (name === backendName && tfEngine.findBackendFactory(name) === factory) {
      registerFlags(env());
      if (displacedByAnotherPackage()) restoreKernels(kernelConfigs);
      else {
        // A custom build of that package registers its few kernels after its backend.
        const present = getKernelsForBackend(backendName);
        Promise.resolve().then(() => restoreKernels(present));
      }
    }
    return registerBackend.call(tfEngine, name, ...rest);
  };
}

/** This package's factory bears its settings, so that another copy can find them. */
type Factory = (() => unknown) & { xnnpackSettings?: Settings };

/**
 * What packages/tfjs-node needs to offer the backend under another name, with a synchronous start.
 * It is no API: that package depends on this one's exact version.
 */
const internals = {
  kernelConfigs,
  startSync(source: SyncBinarySource): BackendWasm {
    registerFlags(env());
    return startBackendSync(source);
  },
};

/** Takes the name 'wasm' from any other package, unless that one has already started. */
export function register(source: BinarySource): void {
  Reflect.set(BackendWasm, Symbol.for('tfjs-backend-xnnpack.internals'), internals);
  const earlier = engine().findBackendFactory(backendName) as Factory | null;
  if (earlier?.xnnpackSettings) shareSettings(earlier.xnnpackSettings);
  if (backendName in engine().registry || getBackend() === backendName) {
    if (!earlier?.xnnpackSettings) console.warn(tooLate);
    return;
  }
  if (earlier) {
    removeBackend(backendName);
    unregisterKernels();
  }
  registerKernelsAndFlags();
  const factory = () => {
    if (displacedByAnotherPackage()) {
      unregisterKernels();
      registerKernelsAndFlags();
    }
    return startBackend(source);
  };
  registerBackend(backendName, Object.assign(factory, { xnnpackSettings: settings }), priority);
  defendKernels(factory);
}
