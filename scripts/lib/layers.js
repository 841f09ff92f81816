import { readFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { filesIn, root } from './paths.js';

/** From the bottom up. A folder of src/ may include itself and those before it. */
const cLayers = ['base', 'ir', 'kernels', 'planner', 'runtime'];

const core = ['generated', 'loader', 'runtime', 'ops', 'graph'];
/** The two ways in, each from the bottom up. Neither may import the other. */
const waysIn = [
  [...core, 'onnx'],
  [...core, '@tensorflow', 'gradients', 'tfjs', 'jit', 'int8'],
];

/** src/backend.h, the public header, is in no folder and so lies below them all. */
const cLayerOf = (path) => cLayers.indexOf(path.split('/')[0]);

function includeFaults(file, text) {
  const path = file.slice('src/'.length);
  if (path.includes('/') && cLayerOf(path) < 0) return [`${file} is in no layer`];
  return [...text.matchAll(/^#include "(.*)"/gm)]
    .filter(([, header]) => header.includes('..') || cLayerOf(header) > cLayerOf(path))
    .map(([, header]) => `${file} includes ${header}`);
}

/** Types count too. The entry points are in no folder, and lie above them all. */
function importFaults(file, text) {
  const [, folder, ...rest] = file.split('/');
  if (rest.length === 0 || folder === 'generated') return [];
  const layers = waysIn.find((way) => way.includes(folder));
  if (layers === undefined) return [`${file} is in no layer`];
  const allowed = layers.slice(0, layers.indexOf(folder) + 1);
  const isAllowed = (name) => {
    if (name.startsWith('@tensorflow/')) return allowed.includes('@tensorflow');
    if (!name.startsWith('.')) return true;
    const target = posix.join(posix.dirname(file), name);
    return allowed.some((layer) => target.startsWith(`js/${layer}/`));
  };
  return [...text.matchAll(/\b(?:from |import |import\(|require\()'([^']+)'/g)]
    .filter(([, name]) => !isAllowed(name))
    .map(([, name]) => `${file} imports ${name}`);
}

/** `file` is a path from the root, in src/ or in js/. */
export const layerFaults = (file, text) =>
  (file.startsWith('src/') ? includeFaults : importFaults)(file, text);

export function checkLayers() {
  const files = ['src', 'js'].flatMap(filesIn);
  const faults = files.flatMap((file) => layerFaults(file, readFileSync(join(root, file), 'utf8')));
  if (faults.length > 0) throw new Error(`a layer may use only those below:\n${faults.join('\n')}`);
}
