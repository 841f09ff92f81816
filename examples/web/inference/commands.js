/**
 * What an engine can be asked. The same code serves a worker and the page's own thread. A command's
 * last argument is a callback for the progress of its downloads.
 */

import { download } from '../download.js';
import { backends } from './backends.js';
import { loaders } from './models.js';

const models = new Map();
let transformModel;

export async function start(backend, threads) {
  const { transform = (model) => model, ...started } = await backends[backend](threads);
  transformModel = transform;
  return started;
}

export async function load(task, onProgress) {
  const fetchFunc = (url) => download(url, onProgress);
  if (!models.has(task)) models.set(task, await loaders[task](transformModel, { fetchFunc }));
}

export async function infer(task, image) {
  const startMs = performance.now();
  const result = await models.get(task)(image);
  return { result, ms: performance.now() - startMs };
}
