// V8 ends the process when it tries to join vectors that it has no rule for, such as a function's
// parameter. It does that only once a function is hot, so this compiles them all.
import { test } from 'node:test';
import { binaryNames } from '../../../scripts/lib/binaries.js';
import { newestNodeProgram, wideVectorsFlag } from '../../../scripts/lib/engines.js';
import { execute } from '../support/node-process.js';

for (const name of binaryNames) {
  test(`every function of ${name} compiles with V8's flag for 256-bit vectors`, async () => {
    const script = `new WebAssembly.Module(fs.readFileSync('dist/xnnpack-${name}.wasm'))`;
    const flags = [wideVectorsFlag, '--no-liftoff', '--no-wasm-lazy-compilation'];
    await execute(await newestNodeProgram(), [...flags, '--eval', script]);
  });
}
