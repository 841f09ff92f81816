import { existsSync } from 'node:fs';
import { cpus } from 'node:os';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { main } from '../scripts/lib/commands.js';
import { median, race, raceInHeats } from './runner/race.js';

const suites = {
  models: 'whole models beside tfjs-backend-wasm (the default)',
  against: 'whole models beside another built copy of this package',
  profile: "a model's time by kernel",
  kernels: "single kernels beside tfjs-backend-wasm and the machine's limits",
  paths: 'what each path, option and planner rule gains on models and layers',
  jit: 'models and training steps with jit, beside the plain path',
  training: 'training steps beside cpu, and beside another built copy',
  scaling: 'the cost of ten times the data',
  threads: 'two threads beside one, on idle and on busy cores',
  deferral: 'deferred execution on and off',
  waits: "the event loop's longest wait during a read, and the cost of yielding",
  server: '32 clients with photos, beside the same requests one by one',
  pixels: "fromPixels and draw beside the browser's own calls, and beside another built copy",
  images: "tfjs-node's codecs on a 12-megapixel photo, beside those of another built checkout",
  start: 'import to first result, and download sizes',
  engines: 'whole models in Firefox, on JavaScriptCore and on V8 with bounds checks',
  litert: 'beside LiteRT.js in Chromium',
  onnx: 'beside onnxruntime-web in Chromium',
  'onnx-files': '.onnx files beside onnxruntime-web and onnxruntime-node, in Node and Chromium',
  'onnx-quantized': '.onnx files in 8 and 4 bits beside onnxruntime-web, on one thread and two',
  generate: "a decoder's token in float32, 8 and 4 bits, beside onnxruntime-web",
  text: 'text models, plainly, under jit and in int8, beside onnxruntime-web',
  wide: "models and encoders with V8's flag for 256-bit vectors, beside the same without it",
  weights: 'models of up to 1 GB, and products in 8 bits',
};

const usage = `Usage: npm run bench -- [SUITE] [NAME...] [OPTION...]
       npm run bench -- against OTHER_DIST [NAME...] [OPTION...]
       npm run bench -- pixels|training [OTHER_DIST] [NAME...] [OPTION...]
       npm run bench -- images [OTHER_CHECKOUT] [NAME...] [OPTION...]

${Object.entries(suites)
  .map(([name, purpose]) => `  ${name.padEnd(16)}${purpose}`)
  .join('\n')}

  NAME                     keep the rows whose name contains it
  --quick                  fewer and shorter rounds
  --best                   report the fastest run instead of the median, for a noisy machine
  --threads 1,2            the thread counts of \`against\`, \`jit\`, \`waits\`, \`server\`, \`litert\`, \`onnx\`, \`onnx-files\`, \`generate\` and \`text\`
  --engine NAME            keep those of \`engines\`, \`waits\` and \`onnx-files\` whose name contains it (repeatable)
  --on NAME                keep the models and layers of \`paths\` whose name contains it (repeatable)

For \`against\`, where OTHER_DIST may be this checkout's own dist, to compare flags:
  --jit                    run both sides under jit, and add the training steps
  --heats N                how many fresh processes each side gets for each model
  --flag NAME=VALUE        set a TensorFlow.js flag for this checkout (repeatable; also for \`text\`)
  --other-flag NAME=VALUE  set one for the other copy (repeatable)`;

const fullPace = { warmUpMs: 1000, rounds: 9, roundMs: 150, heats: 3 };
const quickPace = { warmUpMs: 200, rounds: 3, roundMs: 60, heats: 1 };

const fastest = (values) => values.reduce((least, value) => Math.min(least, value));

function selector(names) {
  const filters = names.map((name) => name.toLowerCase());
  const isWanted = ({ name }) => filters.some((part) => name.toLowerCase().includes(part));
  return (rows) => {
    if (filters.length === 0) return rows;
    if (rows.some(isWanted)) return rows.filter(isWanted);
    const choices = rows.map(({ name }) => `\n  ${name}`).join('');
    throw new Error(`no name contains "${filters.join('" or "')}". This suite has:${choices}`);
  };
}

function count(option, text) {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`${option} takes a whole number, not "${text}"`);
  return Number(text);
}

/** Reads settings such as `WASM_LARGE_TILES=false`. A value is a boolean, a number or a string. */
function parseFlags(settings = []) {
  const entries = settings.map((setting) => {
    const [, name, value] = setting.match(/^(\w+)=(.*)$/) ?? [];
    if (!name) throw new Error(`a flag is given as NAME=VALUE, not as "${setting}"`);
    return [name, /^(true|false|-?\d+(\.\d+)?)$/.test(value) ? JSON.parse(value) : value];
  });
  return Object.fromEntries(entries);
}

/** For some suites the other copy is optional. A path has a slash or names a folder, and a row does not. */
function takesOtherDist(suite, argument) {
  const isOptional = ['pixels', 'training', 'images'].includes(suite);
  if (!isOptional || argument === undefined) return suite === 'against';
  return argument.includes('/') || existsSync(resolve(process.env.INIT_CWD ?? '', argument));
}

await main(async () => {
  const flag = { type: 'boolean' };
  const { values: options, positionals } = parseArgs({
    options: {
      quick: flag,
      best: flag,
      jit: flag,
      help: flag,
      threads: { type: 'string' },
      engine: { type: 'string', multiple: true, default: [] },
      on: { type: 'string', multiple: true, default: [] },
      heats: { type: 'string' },
      flag: { type: 'string', multiple: true },
      'other-flag': { type: 'string', multiple: true },
    },
    allowPositionals: true,
  });
  if (options.help) return console.log(usage);

  const suite = Object.hasOwn(suites, positionals[0]) ? positionals.shift() : 'models';
  const otherDist = takesOtherDist(suite, positionals[0]) ? positionals.shift() : undefined;
  const pace = {
    ...(options.quick ? quickPace : fullPace),
    ...(options.heats && { heats: count('--heats', options.heats) }),
    isBest: options.best,
    statistic: options.best ? fastest : median,
  };
  const { run } = await import(`./suites/${suite}.js`);
  const statistic = options.best ? 'fastest' : 'median';
  console.log(`${cpus()[0].model}, ${cpus().length} cores. Times are the ${statistic} run, in ms.`);
  await run({
    pace,
    race: (entrants, changes) => race(entrants, { ...pace, ...changes }),
    raceInHeats: (makeEntrants) => raceInHeats(makeEntrants, pace),
    select: selector(positionals),
    filters: positionals.map((name) => name.toLowerCase()),
    selectWorkloads: selector(options.on),
    selectEngines: selector(options.engine),
    threadCounts: (options.threads ?? (['onnx-files', 'generate'].includes(suite) ? '1' : '1,2'))
      .split(',')
      .map((text) => count('--threads', text)),
    usesJit: options.jit,
    flags: parseFlags(options.flag),
    other: { dist: otherDist, flags: parseFlags(options['other-flag']) },
  });
});
