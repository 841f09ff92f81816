// This checkout beside another built copy of the package, to show what a change gains and costs.
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { models, publishedModels } from '../../common/models/catalogue.js';
import { root } from '../../scripts/lib/paths.js';
import { ours } from '../runner/contenders.js';
import { modelWorkload } from '../runner/model-workload.js';
import { inProcesses } from '../runner/process.js';
import {
  geometricMean,
  megabytes,
  number,
  row,
  table,
  threadCount,
  times,
} from '../runner/report.js';
import { trainingCases } from './jit.js';

const figures = [
  { key: 'ms', heading: 'Time', format: number },
  { key: 'firstMs', heading: 'First run', format: number },
  { key: 'peakRssBytes', heading: 'Peak MB', format: megabytes },
];

/**
 * Copies a build into this checkout, where it imports the same tfjs-core as the models do, and where
 * a rebuild during the race cannot change it. Returns its entry point.
 */
export function snapshot(dist, folder) {
  if (!existsSync(join(dist, 'index.js'))) {
    throw new Error(`${dist} holds no index.js. Name the dist folder of a built copy.`);
  }
  cpSync(dist, folder, { recursive: true, dereference: true });
  return pathToFileURL(join(folder, 'index.js')).href;
}

const gain = (result, key) => result.other[key] / result.ours[key];

function printSummary(results) {
  const published = publishedModels.filter((model) => results.has(model));
  if (published.length < 2) return;
  const gains = (key) => published.map((model) => gain(results.get(model), key));
  const summary = (title, reduce) =>
    row(`**${title}**`, ...figures.flatMap(({ key }) => ['', '', times(reduce(gains(key)))]));
  summary(`Geometric mean of ${published.length} published models`, geometricMean);
  summary('The worst of them', (values) => Math.min(...values));
}

async function raceModels(selected, sides, threads, raceInHeats) {
  const contenders = { other: { ...sides.other, threads }, ours: { ...sides.ours, threads } };
  const headings = figures.flatMap(({ heading }) => [`${heading}, other`, 'This', 'Gain']);
  table(`This checkout beside the other copy, on ${threadCount(threads)}`, 'Model', ...headings);
  const results = new Map();
  for (const model of selected) {
    const workload = model.workload?.() ?? (await modelWorkload(model));
    const result = await raceInHeats(() => inProcesses(contenders, workload));
    const cells = figures.flatMap(({ key, format }) => [
      format(result.other[key]),
      format(result.ours[key]),
      times(gain(result, key)),
    ]);
    row(model.name, ...cells);
    results.set(model, result);
  }
  printSummary(results);
}

export async function run({ raceInHeats, select, threadCounts, flags, other, usesJit }) {
  if (!other.dist) throw new Error('name the other copy: npm run bench -- against OTHER_DIST');
  const selected = select(usesJit ? [...models, ...trainingCases] : models);
  const folder = mkdtempSync(join(root, 'build/against-'));
  const side = (label, dist, flags) => {
    return { ...ours, label, flags, usesJit, entryPoint: snapshot(dist, join(folder, label)) };
  };
  try {
    const sides = {
      other: side('the other copy', resolve(process.env.INIT_CWD ?? '', other.dist), other.flags),
      ours: side('this checkout', join(root, 'dist'), flags),
    };
    console.log("A gain is the other copy's figure over this checkout's: above 1 is better.");
    for (const threads of threadCounts) await raceModels(selected, sides, threads, raceInHeats);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
