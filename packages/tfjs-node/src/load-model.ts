import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { io } from '@tensorflow/tfjs';
import { reading } from './addresses.js';
import { readWeights } from './load-weights.js';
import { convertSavedModel, otherFormatOf } from './other-formats.js';

const expected = 'Name the model.json that model.save or tensorflowjs_converter wrote';

async function findModelJson(path: string): Promise<string> {
  if (!(await reading('Path', path, stat(path))).isDirectory()) {
    const format = otherFormatOf(path);
    if (format) throw new Error(`${path} is ${format}.`);
    return path;
  }
  const file = join(path, 'model.json');
  if (!existsSync(file) && existsSync(join(path, 'saved_model.pb'))) {
    throw new Error(`${path} holds a SavedModel and no model.json. ${convertSavedModel}.`);
  }
  return file;
}

async function readModelJson(path: string): Promise<io.ModelJSON> {
  // TextDecoder drops the byte order mark that Windows editors write.
  const text = new TextDecoder().decode(await reading('Path', path, readFile(path)));
  let json: io.ModelJSON | null;
  try {
    json = JSON.parse(text);
  } catch (cause) {
    const advice = text.trimStart().startsWith('{') ? (cause as Error).message : expected;
    throw new Error(`${path} is not JSON in UTF-8. ${advice}.`, { cause });
  }
  if (json?.modelTopology == null && json?.weightsManifest == null) {
    throw new Error(`${path} is not a TensorFlow.js model: it has no modelTopology. ${expected}.`);
  }
  return json as io.ModelJSON;
}

export async function loadModel(path: string, options: io.LoadOptions): Promise<io.ModelArtifacts> {
  const file = await findModelJson(path);
  return io.getModelArtifactsForJSON(await readModelJson(file), async (manifest) => [
    io.getWeightSpecs(manifest),
    await readWeights(manifest, dirname(file), options),
  ]);
}
