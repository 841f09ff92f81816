// Usage: npm run search [-- [--model FOLDER] notes.txt what to look for]
// The checkout's package.json puts transformers.js on onnxruntime-xnnpack, as docs/transformers.md says.
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { dot, env, pipeline } from '@huggingface/transformers';
import { SingleBar } from 'cli-progress';
import { readPassages } from './passages.js';

const hubModel = 'Xenova/all-MiniLM-L6-v2';
const batchSize = 16;
const shownMatches = 5;

const beside = (path) => fileURLToPath(new URL(path, import.meta.url));
/** npm runs scripts in the checkout's root, and says in INIT_CWD where the user was. */
const usersPath = (path) => resolve(process.env.INIT_CWD ?? '', path);

/** Calls `work` with a function that moves a bar, which only a terminal shows. */
async function withBar(label, work) {
  const format = `${label} {bar} {percentage}%, {eta_formatted} left`;
  const bar = new SingleBar({ format, clearOnComplete: true });
  bar.start(1, 0);
  try {
    return await work((share) => bar.update(share));
  } finally {
    bar.stop();
  }
}

/** Returns a function from texts to their vectors, each of length 1. */
async function loadEncoder(folder) {
  if (folder && !existsSync(join(folder, 'onnx/model.onnx')))
    throw new Error(`${folder} is not a model's folder: it has no onnx/model.onnx`);
  env.remoteHost = process.env.HF_ENDPOINT ?? env.remoteHost;
  const extract = await withBar('Loading the model', (show) =>
    pipeline('feature-extraction', folder ?? hubModel, {
      dtype: 'fp32',
      progress_callback: ({ status, progress }) =>
        status === 'progress_total' && show(progress / 100),
    }),
  ).catch((error) => {
    const advice = folder ? '' : '. To search offline, name a copy of it with --model FOLDER';
    throw new Error(`${folder ?? hubModel} did not load (${error.message})${advice}`);
  });
  return async (texts) => (await extract(texts, { pooling: 'mean', normalize: true })).tolist();
}

/** Gives each passage a `score`: the cosine between its vector and the query's. */
async function score(passages, query, encode, show) {
  const [target] = await encode([query]);
  // A batch is padded to its longest text, so texts of like length go together.
  const byLength = passages.toSorted((a, b) => a.text.length - b.text.length);
  for (let first = 0; first < byLength.length; first += batchSize) {
    const batch = byLength.slice(first, first + batchSize);
    const vectors = await encode(batch.map(({ text }) => text));
    for (const [i, vector] of vectors.entries()) batch[i].score = dot(vector, target);
    show((first + batch.length) / byLength.length);
  }
}

async function main() {
  const { values, positionals } = parseArgs({
    options: { model: { type: 'string' } },
    allowPositionals: true,
  });
  const [file, ...words] =
    positionals.length > 0 ? positionals : [beside('help-desk.txt'), 'I forgot how to log in'];
  const query = words.join(' ').replace(/\s+/g, ' ').trim();
  if (query === '') throw new Error('name a text file, and then say what to look for');
  const path = usersPath(file);
  const passages = readPassages(path);

  const encode = await loadEncoder(values.model && usersPath(values.model));
  const start = performance.now();
  await withBar('Searching', (show) => score(passages, query, encode, show));
  const ms = Math.round(performance.now() - start);

  console.log(`Searched ${path} for "${query}" in ${ms} ms\n`);
  const best = passages.sort((a, b) => b.score - a.score).slice(0, shownMatches);
  for (const { score, line, text } of best)
    console.log(`${score.toFixed(2)}  line ${line}: ${text}`);
}

await main().catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});
