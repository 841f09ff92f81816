import { readFileSync } from 'node:fs';
import { binaryFile, bundle, gzippedKilobytes } from '../../common/download.js';
import { packageFile } from '../../common/models/files.js';
import { binaryNames } from '../../scripts/lib/binaries.js';
import { relaxed, simd128, tfjsWasm } from '../runner/contenders.js';
import { inProcesses } from '../runner/process.js';
import { number, row, table, times } from '../runner/report.js';

async function printStartTimes(race, { rounds, statistic }) {
  const separate = {
    ...relaxed,
    entryPoint: 'tfjs-backend-xnnpack/external',
    label: 'separate files',
  };
  const contenders = { tfjsWasm, relaxed, simd128, separate };
  const workload = { file: 'programs', name: 'firstResult' };
  const starts = [];
  for (let round = 0; round < rounds; round++) {
    starts.push(
      await race(inProcesses(contenders, workload), { warmUpMs: 0, rounds: 1, roundMs: 0 }),
    );
  }
  const time = (name) =>
    statistic(starts.map((start) => start[name].startMs + start[name].firstMs));
  table('From import to the first result, on one thread', 'Backend', 'Time', `÷ ${tfjsWasm.label}`);
  for (const name of Object.keys(contenders)) {
    row(contenders[name].label ?? name, number(time(name)), times(time(name) / time('tfjsWasm')));
  }
}

function printSize(name, script, binary) {
  row(name, ...[script, [binary], [...script, binary]].map(gzippedKilobytes).map(number));
}

async function printSizes() {
  table('What a page downloads, in KB gzipped', 'Entry point', 'JavaScript', 'Binary', 'Total');
  const theirs = '@tensorflow/tfjs-backend-wasm';
  const theirBinary = readFileSync(packageFile(`${theirs}/dist/tfjs-backend-wasm-simd.wasm`));
  printSize(`${tfjsWasm.label}, simd`, (await bundle(theirs)).script, theirBinary);

  const external = await bundle('tfjs-backend-xnnpack/external');
  for (const name of binaryNames) {
    printSize(`separate files, ${name}`, external.script, binaryFile(name));
  }
  const { script, embedded } = await bundle('tfjs-backend-xnnpack');
  for (const name of binaryNames) printSize(`default, ${name}`, script, embedded[name]);
}

export async function run({ race, pace }) {
  await printStartTimes(race, pace);
  await printSizes();
}
