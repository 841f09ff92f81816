import { copyFileSync, cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './commands.js';
import { root } from './paths.js';

/** TypeScript tells ESM declarations from CommonJS ones by their package.json: hence two copies. */
export function buildTypes() {
  const [esm, cjs] = ['dist/types', 'dist/types-cjs'].map((folder) => join(root, folder));
  const tsc = join(root, 'node_modules/typescript/bin/tsc');
  const emit = ['--noEmit', 'false', '--declaration', '--emitDeclarationOnly', '--outDir', esm];
  run(process.execPath, [tsc, ...emit, '--noCheck']);
  copyFileSync(join(root, 'js/register.d.ts'), join(esm, 'register.d.ts'));
  cpSync(esm, cjs, { recursive: true });
  writeFileSync(join(cjs, 'package.json'), '{ "type": "commonjs" }\n');
}
