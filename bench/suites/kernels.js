import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { capture } from '../../scripts/lib/commands.js';
import { root } from '../../scripts/lib/paths.js';
import { toolchainEnvironment } from '../../scripts/lib/toolchain.js';
import { bare, incumbent, relaxed } from '../runner/contenders.js';
import { inProcess, inProcesses } from '../runner/process.js';
import { number, percent, row, table, times } from '../runner/report.js';
import { cases } from '../workloads/kernels.js';

const limitsBinary = join(root, 'build/bench/limits.wasm');

async function compileLimits() {
  const env = await toolchainEnvironment();
  const flags = ['-O3', '-msimd128', '-mrelaxed-simd', '--no-entry', '-Wno-version-check'];
  mkdirSync(dirname(limitsBinary), { recursive: true });
  capture('emcc', ['bench/limits.c', ...flags, '-o', limitsBinary], { env });
}

/** Races a kernel against the incumbent's, and against as many bare FMAs or copied bytes. */
function entrants({ name, flops, bytes }) {
  const limit = (name) =>
    inProcess(bare, { file: 'limits', name, args: [limitsBinary, flops ?? bytes] });
  return {
    ...inProcesses({ incumbent, relaxed }, { file: 'kernels', name: 'kernel', args: [name] }),
    ...(flops
      ? { limit: limit('multiplyAdd') }
      : { limit: limit('warmCopy'), fresh: limit('freshCopy') }),
  };
}

const billionsPerSecond = (count, ms) => number(count / ms / 1e6);

const groups = [
  {
    title: 'Kernels bound by arithmetic',
    includes: ({ flops }) => flops,
    headings: ['GFLOP/s', 'FMA GFLOP/s', 'Share of the limit'],
    cells: ({ flops }, ms, { limit }) => [
      billionsPerSecond(flops, ms),
      billionsPerSecond(flops, limit.ms),
      percent(limit.ms / ms),
    ],
  },
  {
    title: 'Kernels bound by memory',
    includes: ({ bytes }) => bytes,
    headings: ['Warm copy GB/s', 'In warm copies', 'In fresh copies', 'Share of that limit'],
    cells: ({ bytes }, ms, { limit, fresh }) => [
      billionsPerSecond(bytes, limit.ms),
      times(ms / limit.ms),
      times(ms / fresh.kernelMs),
      percent(fresh.kernelMs / ms),
    ],
  },
];

export async function run({ race, select, pace }) {
  const selected = select(cases);
  await compileLimits();
  console.log('The columns before "Alone" include the upload and the read; the rest do not.');
  for (const { title, includes, headings, cells } of groups) {
    if (!selected.some(includes)) continue;
    table(title, 'Kernel', 'Incumbent', 'Ours', 'Speed-up', 'Alone', 'Speed-up', ...headings);
    for (const kernel of selected.filter(includes)) {
      // One kernel warms up and repeats far sooner than a model.
      const brisk = { warmUpMs: pace.warmUpMs / 3, roundMs: pace.roundMs / 3 };
      const result = await race(entrants(kernel), brisk);
      const { ms, kernelMs } = result.relaxed;
      const speed = [number(result.incumbent.ms), number(ms), times(result.incumbent.ms / ms)];
      const alone = [number(kernelMs), times(result.incumbent.kernelMs / kernelMs)];
      row(kernel.name, ...speed, ...alone, ...cells(kernel, kernelMs, result));
    }
  }
}
