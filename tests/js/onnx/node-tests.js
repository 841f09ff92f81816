// ONNX's own tests of single nodes, from the package that conda-forge builds of it.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { create, fromBinary, toBinary } from '@bufbuild/protobuf';
import { ModelProtoSchema, TensorProtoSchema } from 'onnx-buf';
import { feedsFor, ours } from '../../../common/onnx/runtimes.js';
import { condaEnvironment } from '../../../scripts/lib/conda.js';

export const onnxVersion = '1.22.0';

/** By their numbers in onnx.proto. */
const types = {
  1: ['float32', Float32Array],
  2: ['uint8', Uint8Array],
  3: ['int8', Int8Array],
  6: ['int32', Int32Array],
  7: ['int64', BigInt64Array],
  9: ['bool', Uint8Array],
};

async function testsFolder() {
  const prefix = await condaEnvironment(`onnx-${onnxVersion}`, [
    '--no-deps',
    `onnx=${onnxVersion}`,
  ]);
  if (prefix === undefined)
    throw new Error("ONNX's node tests need micromamba, mamba or conda on PATH");
  const python = readdirSync(join(prefix, 'lib')).find((name) => name.startsWith('python3'));
  return join(prefix, 'lib', python, 'site-packages/onnx/backend/test/data/node');
}

function readTensor(file) {
  const proto = fromBinary(TensorProtoSchema, readFileSync(file));
  const [type, Values] = types[proto.dataType];
  const listed = [proto.floatData, proto.int32Data, proto.int64Data].find(({ length }) => length);
  const data = listed ? Values.from(listed) : new Values(new Uint8Array(proto.rawData).buffer);
  return { type, data, dims: proto.dims.map(Number), proto };
}

const nodesOf = (graph) =>
  graph.node.flatMap((node) => [node, ...node.attribute.flatMap(({ g }) => (g ? nodesOf(g) : []))]);

/** The tests whose inputs and outputs are all tensors of the types that the package takes. */
export async function nodeTests() {
  const folder = await testsFolder();
  return readdirSync(folder).flatMap((name) => {
    const bytes = readFileSync(join(folder, name, 'model.onnx'));
    const model = fromBinary(ModelProtoSchema, bytes);
    const { input, output } = model.graph;
    const isTaken = ({ type }) =>
      type.value.case === 'tensorType' && type.value.value.elemType in types;
    if (![...input, ...output].every(isTaken)) return [];
    const read = (kind, infos) =>
      Object.fromEntries(
        infos.map((info, at) => [
          info.name,
          readTensor(join(folder, name, `test_data_set_0/${kind}_${at}.pb`)),
        ]),
      );
    const ops = [
      ...new Set(
        nodesOf(model.graph).map(({ domain, opType }) => (domain ? `${domain}.` : '') + opType),
      ),
    ];
    return {
      name,
      bytes,
      model,
      ops,
      inputs: read('input', input),
      outputs: read('output', output),
    };
  });
}

/** Where an inverse transform is exactly 0, two files pin the rounding of the program that made them. */
function corrected({ name }, wanted) {
  if (!name.startsWith('test_dft_inverse')) return wanted;
  return { ...wanted, data: wanted.data.map((value) => (Math.abs(value) < 1e-6 ? 0 : value)) };
}

/** The tolerances are those of ONNX's own runner. */
function difference(actual, { type, data, dims }, comparesValues) {
  if (actual.type !== type || `${actual.dims}` !== `${dims}`) {
    return `${actual.type} [${actual.dims}] and not ${type} [${dims}]`;
  }
  const isClose = (got, wanted) =>
    Object.is(got, wanted) ||
    got === wanted ||
    (type === 'float32' &&
      Number.isFinite(wanted) &&
      Math.abs(got - wanted) <= 1e-7 + 1e-3 * Math.abs(wanted));
  const at = comparesValues
    ? data.findIndex((wanted, index) => !isClose(actual.data[index], wanted))
    : -1;
  return at < 0 ? undefined : `${actual.data[at]} and not ${data[at]} at ${at}`;
}

/** The same model with its inputs from `first` on as initializers, which are folded or laid out at load. */
function withConstants({ model, inputs }, first) {
  const constants = Object.entries(inputs).slice(first);
  const initializer = [
    ...model.graph.initializer,
    ...constants.map(([name, { proto }]) => ({ ...proto, name })),
  ];
  const graph = { ...model.graph, input: model.graph.input.slice(0, first), initializer };
  return toBinary(ModelProtoSchema, create(ModelProtoSchema, { ...model, graph }));
}

/**
 * Gives `{outcome, detail}`. The outcome is 'passed', 'refused' at create, 'failed' with an error in the
 * run, 'wrong', or 'random' where only the types and the shapes can be compared.
 */
export async function runNodeTest(test, fedCount = Infinity) {
  const isRandom = test.ops.some((op) => /^Random|^Bernoulli/.test(op));
  let session;
  try {
    session = await ours.InferenceSession.create(
      fedCount === Infinity ? test.bytes : withConstants(test, fedCount),
    );
    const fed = Object.fromEntries(Object.entries(test.inputs).slice(0, fedCount));
    // The second run replays what the first one lowered.
    for (let run = 0; run < 2; run++) {
      const results = await session.run(feedsFor(ours, fed));
      for (const [name, wanted] of Object.entries(test.outputs)) {
        const detail = difference(results[name], corrected(test, wanted), !isRandom);
        if (detail) return { outcome: 'wrong', detail: `${name} is ${detail}` };
      }
    }
    return { outcome: isRandom ? 'random' : 'passed' };
  } catch ({ message }) {
    return {
      outcome: message.includes('needs what is not supported') ? 'refused' : 'failed',
      detail: message,
    };
  } finally {
    await session?.release();
  }
}
