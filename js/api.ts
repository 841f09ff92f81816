export { BackendWasm } from './backend.js';
export { version as version_wasm } from './generated/version.js';
export { fusedConv2D, fusedConv2DConfig } from './kernels/conv.js';
export { mirrorPadConfig } from './kernels/pad.js';
export { maxPoolWithArgmaxConfig } from './kernels/pool.js';
export { batchToSpaceND, batchToSpaceNDConfig } from './kernels/space-batch.js';
export { setWasmModule } from './loader/binary.js';
export { setWasmPath, setWasmPaths } from './loader/paths.js';
export { getThreadsCount, setThreadsCount } from './loader/start.js';
