/**
 * Registers the 'wasm' backend on a given TensorFlow.js namespace, such as the copy that a library
 * bundles, and returns this package's API for it. This entry point imports no tfjs of its own.
 */
export declare function registerOn(tf: object): typeof import('./api.js');
