// What V8's flag for 256-bit vectors gains, on the newest Node. The backend finds the width itself.
import { join } from 'node:path';
import { models, publishedModels } from '../../common/models/catalogue.js';
import { encoders } from '../../common/models/encoders.js';
import { newestNodeProgram, wideVectorsFlag } from '../../scripts/lib/engines.js';
import { jitted, relaxed, tfjsWasm } from '../runner/contenders.js';
import { modelWorkload } from '../runner/model-workload.js';
import { inProcess, node } from '../runner/process.js';
import { geometricMean, number, row, table, times } from '../runner/report.js';
import { stagingFolder } from '../runner/staging.js';

/** Four entrants share each row's time. */
const pace = { warmUpMs: 500, rounds: 7, roundMs: 80 };

/** Each entrant, `[contender, workload]` by name, without the flag and with it. */
async function bothWays(entrants) {
  const execPath = await newestNodeProgram();
  const processes = Object.entries(entrants).flatMap(([name, entrant]) => [
    [name, inProcess(...entrant, { ...node, execPath, execArgv: [] })],
    [`${name}Wide`, inProcess(...entrant, { ...node, execPath, execArgv: [wideVectorsFlag] })],
  ]);
  return Object.fromEntries(processes);
}

const gain = (result, name) => result[name].ms / result[`${name}Wide`].ms;
const cells = (result, name) => [
  number(result[name].ms),
  number(result[`${name}Wide`].ms),
  times(gain(result, name)),
];

const means = (rows) =>
  rows[0].map((_, column) => times(geometricMean(rows.map((r) => r[column]))));

async function raceModels(race, selected) {
  const leads = [`Lead over ${tfjsWasm.label}`, 'With the flag on both'];
  table(`Models under jit, with ${wideVectorsFlag}`, 'Model', 'Without', 'With', 'Gain', ...leads);
  const published = [];
  for (const model of selected) {
    const workload = await modelWorkload(model);
    const entrants = { ours: [jitted, workload], theirs: [tfjsWasm, workload] };
    const result = await race(await bothWays(entrants), pace);
    const lead = [result.theirs.ms / result.ours.ms, result.theirsWide.ms / result.oursWide.ms];
    row(model.name, ...cells(result, 'ours'), ...lead.map(times));
    if (publishedModels.includes(model)) published.push([gain(result, 'ours'), ...lead]);
  }
  if (published.length < 2) return;
  row(`**Geometric mean of ${published.length} published models**`, '', '', ...means(published));
}

async function raceEncoders(race, selected) {
  const headings = (precision) => [`${precision}, without`, 'With', 'Gain'];
  table('Encoders under jit', 'Layers × width', ...headings('float32'), ...headings('int8'));
  const gains = [];
  for (const sizes of selected) {
    const entrant = (jit) => {
      const mode = { jit, outputFile: join(stagingFolder, 'wide.outputs') };
      return [relaxed, { file: 'text', name: 'encoder', args: [sizes, mode] }];
    };
    const entrants = { float: entrant({}), int8: entrant({ precision: 'int8' }) };
    const result = await race(await bothWays(entrants), pace);
    row(sizes.name, ...cells(result, 'float'), ...cells(result, 'int8'));
    gains.push([gain(result, 'float'), gain(result, 'int8')]);
  }
  if (gains.length < 2) return;
  row('**Geometric mean**', ...means(gains).flatMap((mean) => ['', '', mean]));
}

export async function run({ race, select }) {
  // One token only waits for its weights.
  const selected = select([...models, ...encoders.filter(({ tokens }) => tokens > 1)]);
  const among = (all) => selected.filter((subject) => all.includes(subject));
  if (among(models).length > 0) await raceModels(race, among(models));
  if (among(encoders).length > 0) await raceEncoders(race, among(encoders));
}
