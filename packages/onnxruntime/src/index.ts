// onnxruntime's JavaScript API, with these kernels behind it.
import * as ort from 'onnxruntime-common';
import { backend } from './backend.js';

export * from 'onnxruntime-common';
export default ort;

/** The providers that run on the processor. A request for any other falls through to the next. */
const providers = ['wasm', 'cpu', 'xnnpack'];
/** Above onnxruntime's own packages, in case one of them shares this copy of onnxruntime-common. */
const priority = 1000;

// An app may install this package under two names, and a second backend would be refused.
const mark = Symbol.for('onnxruntime-xnnpack');
if (!Reflect.has(ort.env, mark)) {
  Object.defineProperty(ort.env, mark, { value: backend });
  for (const name of providers) ort.registerBackend(name, backend, priority);
}
