// What `jit` gains over this backend's own plain path.
import { models, publishedModels } from '../../common/models/catalogue.js';
import { jitted, relaxed } from '../runner/contenders.js';
import { modelWorkload } from '../runner/model-workload.js';
import { inProcesses } from '../runner/process.js';
import { geometricMean, number, row, table, times } from '../runner/report.js';

const training = (name, workload) => ({
  name,
  workload: () => ({ file: 'training', name: workload }),
});

export const trainingCases = [
  training('an Adam step of a 16-64-64-4 network, batch 32', 'smallStep'),
  training('32 such steps through fit', 'smallEpoch'),
  training('trainOnBatch of a small convnet', 'step'),
];

const cases = [
  ...models.map((model) => ({
    name: model.name,
    isPublished: publishedModels.includes(model),
    workload: () => modelWorkload(model),
  })),
  ...trainingCases,
];

export async function run({ race, select, threadCounts }) {
  const moreThreads = threadCounts.filter((threads) => threads > 1);
  const contenders = {
    plain: relaxed,
    jitted,
    ...Object.fromEntries(moreThreads.map((threads) => [threads, { ...jitted, threads }])),
  };
  const threadHeadings = moreThreads.map((threads) => `${threads} threads over one, with jit`);
  const headings = ['Plain', 'With jit', 'Gain', ...threadHeadings, 'Peak memory, jit ÷ plain'];
  table('jit beside the plain path, on one thread', 'Work', ...headings);
  const published = [];
  for (const { name, isPublished, workload } of select(cases)) {
    const result = await race(inProcesses(contenders, await workload()));
    const ratios = [
      result.plain.ms / result.jitted.ms,
      ...moreThreads.map((threads) => result.jitted.ms / result[threads].ms),
      result.jitted.peakRssBytes / result.plain.peakRssBytes,
    ];
    row(name, number(result.plain.ms), number(result.jitted.ms), ...ratios.map(times));
    if (isPublished) published.push(ratios);
  }
  if (published.length < 2) return;
  const means = published[0].map((_, column) => geometricMean(published.map((all) => all[column])));
  row(`**Geometric mean of ${published.length} published models**`, '', '', ...means.map(times));
}
