// Usage: npm run build [-- --only relaxed,simd128] [--profile]
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { binaryNames, buildBinaries } from './lib/binaries.js';
import { buildModules, buildScript } from './lib/bundles.js';
import { announce, main } from './lib/commands.js';
import { generateSources } from './lib/generate.js';
import { withLock } from './lib/lock.js';
import { protobufNotice, writeNotices } from './lib/notices.js';
import { buildOnnxRuntime } from './lib/onnxruntime.js';
import { filesIn, root } from './lib/paths.js';
import { hashOf, unlessStamped } from './lib/stamp.js';
import { buildTypes } from './lib/types.js';

const stamp = join(root, 'dist/.inputs');

function hashOfInputs(options) {
  const files = ['src', 'js', 'cmake', 'scripts', 'packages/onnxruntime/src'].flatMap(filesIn);
  return hashOf([...files, 'CMakeLists.txt', 'package.json', 'tsconfig.json'], options);
}

/** Enough to run from this checkout, and quick. */
async function buildSome(names, options) {
  const unknown = names.find((name) => !binaryNames.includes(name));
  if (unknown !== undefined) {
    throw new Error(`there is no binary '${unknown}': choose from ${binaryNames.join(', ')}`);
  }
  // A binary left from an earlier build might number its ops differently.
  rmSync(join(root, 'dist'), { recursive: true, force: true });
  await buildBinaries(names, options);
  await buildModules();
}

async function buildPackage(options) {
  await buildSome(binaryNames, options);
  announce('Writing the script, the types and the notices');
  await buildScript();
  buildTypes();
  await writeNotices(undefined, undefined, [protobufNotice()]);
  await buildOnnxRuntime();
}

await main(async () => {
  const { only, profile = false } = parseArgs({
    options: { only: { type: 'string' }, profile: { type: 'boolean' } },
  }).values;
  await withLock(join(root, 'build/package'), () => {
    generateSources();
    if (only !== undefined) return buildSome(only.split(','), { profile }).then(buildOnnxRuntime);
    return unlessStamped(stamp, hashOfInputs({ profile }), () => buildPackage({ profile }));
  });
});
