// workerd compiles no code while it runs, so the binary has to be one of the Worker's modules.

import { setWasmModule } from '../../../js/loader/binary.js';
import module from './xnnpack-simd128.wasm';

export * from 'onnxruntime-common';
export { default } from './index.js';

setWasmModule(module);
