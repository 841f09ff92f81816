// Folders of real weights as transformers.js loads them, and inputs for them.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { decoderModel, smolLm } from '../../../common/onnx/decoder.js';
import { copyHubFiles, hubFiles, packagedFiles, pathOf } from '../../../common/onnx/files.js';
import { encodeModel } from '../../../common/onnx/graph.js';
import { inputsFor } from '../../../common/onnx/tensors.js';
import { int64s, onOracle } from '../onnx/oracle.js';
import { smolLmRepository, smolLmWeights } from '../support/smol-lm.js';

const textFiles = ['config.json', 'tokenizer.json', 'tokenizer_config.json'];
const inBothPrecisions = (stem) => [`onnx/${stem}.onnx`, `onnx/${stem}_quantized.onnx`];

/** Writes a model with the names by which transformers.js knows its inputs and outputs. */
function writeModel(folder, model, inputs, outputs) {
  const { input, output, node } = model.graph;
  const names = new Map([
    ...input.map(({ name }, at) => [name, inputs[at]]),
    ...output.map(({ name }, at) => [name, outputs[at]]),
  ]);
  const renamed = (name) => names.get(name) ?? name;
  for (const info of [...input, ...output]) info.name = renamed(info.name);
  for (const each of node)
    Object.assign(each, { input: each.input.map(renamed), output: each.output.map(renamed) });
  mkdirSync(join(folder, 'onnx'), { recursive: true });
  writeFileSync(join(folder, 'onnx/model.onnx'), encodeModel(model));
}

/** The hub has it only as safetensors. It is written here as onnxruntime's builder would write it. */
async function writeSmolLm(folder) {
  await copyHubFiles(smolLmRepository, textFiles, folder);
  const weights = await smolLmWeights();
  const cache = (prefix) =>
    Array.from(
      { length: 2 * smolLm.layers },
      (_, at) => `${prefix}.${at >> 1}.${at % 2 ? 'value' : 'key'}`,
    );
  const model = decoderModel(smolLm, { attention: 'GroupQueryAttention', weights });
  const inputs = ['input_ids', 'attention_mask', 'position_ids', ...cache('past_key_values')];
  writeModel(folder, model, inputs, ['logits', ...cache('present')]);
}

/** PaddleOCR's MobileNetV3, which tells whether a line of text is upside down. */
async function writeClassifier(folder) {
  const model = fromBinary(ModelProtoSchema, readFileSync(await pathOf(packagedFiles[2])));
  writeModel(folder, model, ['pixel_values'], ['logits']);
  const files = {
    config: { model_type: 'mobilenet_v3', id2label: ['upright', 'upside down'] },
    preprocessor_config: {
      image_processor_type: 'ViTImageProcessor',
      do_resize: true,
      size: { width: 192, height: 48 },
      do_normalize: true,
      image_mean: 0.5,
      image_std: 0.5,
    },
  };
  for (const [name, fields] of Object.entries(files))
    writeFileSync(join(folder, `${name}.json`), JSON.stringify(fields));
}

export const writeMiniLm = (folder) =>
  copyHubFiles('Xenova/all-MiniLM-L6-v2', [...textFiles, ...inBothPrecisions('model')], folder);

export async function writeModels(folder) {
  const whisperFiles = [
    ...textFiles,
    'generation_config.json',
    'preprocessor_config.json',
    ...['encoder_model', 'decoder_model_merged'].flatMap(inBothPrecisions),
  ];
  await copyHubFiles('Xenova/whisper-tiny', whisperFiles, join(folder, 'whisper'));
  await writeMiniLm(join(folder, 'minilm'));
  await writeSmolLm(join(folder, 'smollm'));
  await writeClassifier(join(folder, 'direction'));
}

/** A Piper voice says "The cat is sleeping in the house" at 16 kHz. The numbers are its phonemes. */
export async function speech() {
  const voice = hubFiles.find(({ name }) => name.startsWith('Piper'));
  const words = [
    [41, 59],
    [23, 120, 39, 32],
    [74, 38],
    [31, 24, 120, 21, 122, 28, 74, 44],
    [74, 26, 41, 59],
    [20, 120, 14, 100, 31, 10],
  ];
  const phonemes = [1, ...words.flatMap((word) => [...word, 3])];
  const ids = [...phonemes.flatMap((id) => [id, 0]), 2];
  const feeds = {
    ...inputsFor(voice),
    input: int64s(ids, [1, ids.length]),
    input_lengths: int64s([ids.length]),
  };
  const [{ output }] = await onOracle(await pathOf(voice), [feeds]);
  const step = 22_050 / 16_000;
  return Array.from({ length: output.size / step }, (_, i) => output.data[Math.floor(i * step)]);
}
