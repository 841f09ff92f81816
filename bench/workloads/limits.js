import { readFileSync } from 'node:fs';

/** V8 optimises a wasm function only between calls, so the work comes in many short ones. */
const callsPerRun = 16;

const load = async (path) => (await WebAssembly.instantiate(readFileSync(path))).instance.exports;

export async function multiplyAdd(path, flops) {
  const limits = await load(path);
  return () => {
    for (let call = 0; call < callsPerRun; call++) limits.multiply_add(flops / callsPerRun, 0.5, 1);
  };
}

export async function copy(path, bytes) {
  const limits = await load(path);
  limits.fill_source(bytes);
  return () => {
    limits.copy(bytes);
  };
}
