// The layers below both ways in, which no package exports.
import { build } from 'esbuild';
import { root } from '../../../scripts/lib/paths.js';

const contents = `export * as ops from './js/ops/index.ts';
export { Fn, Op } from './js/generated/ops.ts';
export { ProgramBuilder } from './js/runtime/program-builder.ts';`;
const { outputFiles } = await build({
  stdin: { contents, resolveDir: root },
  bundle: true,
  format: 'esm',
  write: false,
});
const code = Buffer.from(outputFiles[0].contents).toString('base64');
export const { ops, Fn, Op, ProgramBuilder } = await import(`data:text/javascript;base64,${code}`);
