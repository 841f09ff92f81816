// Usage: node scripts/test-c.js relaxed|simd128 [CTEST_ARGUMENT...]. `npm test` runs this.
import { availableParallelism } from 'node:os';
import { compile, configureTests } from './lib/cmake.js';
import { main, run } from './lib/commands.js';
import { toolchainEnvironment } from './lib/toolchain.js';

await main(async () => {
  const [instructions, ...filters] = process.argv.slice(2);
  const folder = await configureTests(instructions);
  await compile(folder, ['all']);
  const args = ['--test-dir', folder, '--output-on-failure', '--no-tests=error', ...filters];
  run('ctest', [...args, '--parallel', availableParallelism()], {
    env: await toolchainEnvironment(),
  });
});
