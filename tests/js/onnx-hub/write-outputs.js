// Usage: node write-outputs.js relaxed|fixed encoder|decoder FILE... Prints each file's outputs as JSON.
import { ours } from '../../../common/onnx/runtimes.js';
import { outputsOf } from './outputs.js';

const [simd, kind, ...files] = process.argv.slice(2);
Object.assign(ours.env.wasm, { simd, numThreads: 1 });
const results = [];
for (const file of files) results.push(await outputsOf[kind](ours, file));
console.log(JSON.stringify(results));
