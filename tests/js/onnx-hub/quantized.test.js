// Real weights in 8 and 4 bits, whose outliers seeded ones lack, on each binary and processor.
import assert from 'node:assert/strict';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { fromBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema } from 'onnx-buf';
import { decoderToOnnx, smolLm } from '../../../common/onnx/decoder.js';
import { dynamicInt8Products } from '../../../common/onnx/eight-bits.js';
import { hubFiles, pathOf, quantizedMiniLm } from '../../../common/onnx/files.js';
import { fourBitProducts } from '../../../common/onnx/four-bits.js';
import { encodeModel, OnnxGraph } from '../../../common/onnx/graph.js';
import { onnxRuntimeWeb } from '../../../common/onnx/runtimes.js';
import { relativeDistance } from '../../../common/onnx/tensors.js';
import { armNode, newestNodeProgram } from '../../../scripts/lib/engines.js';
import { execute } from '../support/node-process.js';
import { smolLmWeights } from '../support/smol-lm.js';
import { outputsOf } from './outputs.js';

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

function saved(name, bytes) {
  writeFileSync(join(folder, name), bytes);
  return join(folder, name);
}

const encoder = await pathOf(hubFiles[0]);
const weights = await smolLmWeights();
const decoder = (name, options) => saved(name, decoderToOnnx(smolLm, { weights, ...options }));
const models = {
  encoder: {
    float32: encoder,
    q8: await pathOf(quantizedMiniLm),
    q4: saved('encoder_q4.onnx', withFourBits(readFileSync(encoder))),
  },
  decoder: {
    float32: decoder('decoder.onnx'),
    q8: decoder('decoder_q8.onnx', { products: dynamicInt8Products }),
    q4: decoder('decoder_q4.onnx', { products: fourBitProducts }),
  },
};
const processors = { 'this processor': [await newestNodeProgram()], Arm64: await armNode() };

for (const [kind, { float32, ...files }] of Object.entries(models)) {
  const exact = await outputsOf[kind](onnxRuntimeWeb(), float32);
  const distancesOf = (outputs) => outputs.map((each, at) => relativeDistance(each, exact[at]));
  const allowed = [];
  for (const file of Object.values(files))
    allowed.push(...distancesOf(await outputsOf[kind](onnxRuntimeWeb(), file)));

  for (const [processor, [program, ...args]] of Object.entries(processors)) {
    for (const simd of ['relaxed', 'fixed']) {
      test(`with ${simd} SIMD on ${processor}, the ${kind} is as near to float32 as on onnxruntime-web`, async (t) => {
        const { stdout } = await execute(
          program,
          [...args, 'tests/js/onnx-hub/write-outputs.js', simd, kind, ...Object.values(files)],
          { timeout: 900_000, maxBuffer: 1 << 24 },
        );
        const distances = JSON.parse(stdout).flatMap(distancesOf);
        assert.equal(distances.length, allowed.length);
        for (const [at, distance] of distances.entries()) {
          t.diagnostic(`${distance.toFixed(4)} beside ${allowed[at].toFixed(4)}`);
          assert.ok(distance <= 1.25 * allowed[at]);
        }
      });
    }
  }
}
