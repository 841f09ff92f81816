// Usage: node write-embeddings.js relaxed|fixed FILE... Prints each file's outputs for `sentence`, as JSON.
import { ours, runModel } from '../../../common/onnx/runtimes.js';
import { sentence } from './sentence.js';

const [simd, ...files] = process.argv.slice(2);
Object.assign(ours.env.wasm, { simd, numThreads: 1 });
const results = [];
for (const file of files) {
  const [{ last_hidden_state }] = await runModel(ours, file, [sentence]);
  results.push(Array.from(last_hidden_state.data));
}
console.log(JSON.stringify(results));
