import { cpus } from 'node:os';
import { parseArgs } from 'node:util';
import { main } from '../scripts/lib/commands.js';
import { median, race } from './runner/race.js';

const suites = {
  models: 'whole models beside the incumbent (the default)',
  profile: "a model's time by kernel",
  kernels: "single kernels beside the incumbent and the machine's limits",
  tiles: "large tiles beside XNNPACK's small ones",
  training: 'a training step beside cpu',
  scaling: 'the cost of ten times the data',
  threads: 'two threads beside one, on idle and on busy cores',
  deferral: 'deferred execution on and off',
  start: 'import to first result, and download sizes',
  litert: 'beside LiteRT.js in Chromium',
};

const usage = `Usage: npm run bench -- [SUITE] [NAME...] [--quick] [--best]

${Object.entries(suites)
  .map(([name, purpose]) => `  ${name.padEnd(10)}${purpose}`)
  .join('\n')}

  NAME      keep the rows whose name contains it
  --quick   fewer and shorter rounds
  --best    report the fastest run instead of the median, for a noisy machine`;

const fullPace = { warmUpMs: 1000, rounds: 9, roundMs: 150 };
const quickPace = { warmUpMs: 200, rounds: 3, roundMs: 60 };

const fastest = (values) => values.reduce((least, value) => Math.min(least, value));

function selector(filters) {
  const isWanted = ({ name }) => filters.some((part) => name.toLowerCase().includes(part));
  return (rows) => {
    if (filters.length === 0) return rows;
    if (rows.some(isWanted)) return rows.filter(isWanted);
    const names = rows.map(({ name }) => `\n  ${name}`).join('');
    throw new Error(`no name contains "${filters.join('" or "')}". This suite has:${names}`);
  };
}

await main(async () => {
  const flag = { type: 'boolean' };
  const { values: options, positionals } = parseArgs({
    options: { quick: flag, best: flag, help: flag },
    allowPositionals: true,
  });
  if (options.help) return console.log(usage);

  const suite = Object.hasOwn(suites, positionals[0]) ? positionals.shift() : 'models';
  const pace = {
    ...(options.quick ? quickPace : fullPace),
    statistic: options.best ? fastest : median,
  };
  const { run } = await import(`./suites/${suite}.js`);
  const statistic = options.best ? 'fastest' : 'median';
  console.log(`${cpus()[0].model}, ${cpus().length} cores. Times are the ${statistic} run, in ms.`);
  await run({
    pace,
    race: (entrants, changes) => race(entrants, { ...pace, ...changes }),
    select: selector(positionals.map((filter) => filter.toLowerCase())),
  });
});
