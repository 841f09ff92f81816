// Real weights in 8 and 4 bits, whose outliers seeded ones lack, on each binary and processor.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { fromBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { hubFiles, pathOf, quantizedMiniLm } from '../../../common/onnx/files.js';
import { fourBitProducts } from '../../../common/onnx/four-bits.js';
import { encodeModel, OnnxGraph } from '../../../common/onnx/graph.js';
import { onnxRuntimeWeb, runModel } from '../../../common/onnx/runtimes.js';
import { relativeDistance } from '../../../common/onnx/tensors.js';
import { armNode, newestNodeProgram } from '../../../scripts/lib/engines.js';
import { execute } from '../support/node-process.js';
import { sentence } from './sentence.js';

/** Rewrites each product with a constant matrix. */
function withFourBits(bytes) {
  const { irVersion, opsetImport, graph } = fromBinary(ModelProtoSchema, bytes);
  const constants = new Map(graph.initializer.map((tensor) => [tensor.name, tensor]));
  const node = graph.node.flatMap((own, index) => {
    const weights = own.opType === 'MatMul' && constants.get(own.input[1]);
    if (!weights) return own;
    const part = new OnnxGraph({ prefix: `q${index}_` });
    const values = new Float32Array(new Uint8Array(weights.rawData).buffer);
    fourBitProducts(part)(own.input[0], values, weights.dims.map(Number));
    const written = part.model().graph;
    constants.delete(weights.name);
    for (const tensor of written.initializer) constants.set(tensor.name, tensor);
    return { ...written.node[0], output: own.output };
  });
  const { name, input, output } = graph;
  return encodeModel({
    irVersion,
    opsetImport: [...opsetImport, { domain: 'com.microsoft', version: 1n }],
    graph: { name, input, output, node, initializer: [...constants.values()] },
  });
}

const folder = mkdtempSync(join(tmpdir(), 'xnnpack-q4-'));
after(() => rmSync(folder, { recursive: true }));

const float32 = await pathOf(hubFiles[0]);
const files = { q8: await pathOf(quantizedMiniLm), q4: join(folder, 'model_q4.onnx') };
writeFileSync(files.q4, withFourBits(readFileSync(float32)));

const onWeb = async (file) =>
  (await runModel(onnxRuntimeWeb(), file, [sentence]))[0].last_hidden_state.data;
const exact = await onWeb(float32);
const webDistances = [];
for (const file of Object.values(files))
  webDistances.push(relativeDistance(await onWeb(file), exact));

for (const [processor, command] of Object.entries({
  'this processor': [await newestNodeProgram()],
  Arm64: await armNode(),
})) {
  for (const simd of ['relaxed', 'fixed']) {
    test(`with ${simd} SIMD on ${processor}, we are as near to float32 as onnxruntime-web`, async (t) => {
      const [program, ...args] = [
        ...command,
        'tests/js/onnx-hub/write-embeddings.js',
        simd,
        ...Object.values(files),
      ];
      const { stdout } = await execute(program, args, { timeout: 900_000, maxBuffer: 1 << 24 });
      for (const [at, values] of JSON.parse(stdout).entries()) {
        const [distance, theirs] = [relativeDistance(values, exact), webDistances[at]];
        t.diagnostic(
          `${Object.keys(files)[at]}: ${distance.toFixed(4)} beside ${theirs.toFixed(4)}`,
        );
        assert.ok(distance <= 1.25 * theirs);
      }
    });
  }
}
