import assert from 'node:assert/strict';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { BoolArray, encodeModel, OnnxGraph } from '../../../common/onnx/graph.js';
import { heapTensorBytes, ours, runModel } from '../../../common/onnx/runtimes.js';
import { serveFolder } from '../../../common/server.js';
import { Random } from '../support/random.js';
import { nodeTests } from './node-tests.js';
import { int64s } from './oracle.js';

const folder = mkdtempSync(join(tmpdir(), 'xnnpack-onnx-'));
after(async () => {
  rmSync(folder, { recursive: true });
  assert.equal(await heapTensorBytes(), 0);
});

const refuses = (model, message, options) =>
  assert.rejects(ours.InferenceSession.create(model, options), message);
const terms = Float32Array.of(1, 2, 3, 4);
const ones = { input_0: { type: 'float32', dims: [4], data: new Float32Array(4).fill(1) } };

/** The bytes of `x + terms`, after `change` has had its way with the model. */
function sumModel(change = () => {}) {
  const graph = new OnnxGraph();
  const model = graph.model(graph.op('Add', [graph.input([4]), graph.constant(terms)]));
  change(model.graph, model);
  return encodeModel(model);
}

test('a file of another kind is named for what it is', async () => {
  const files = {
    'it is empty': '',
    'a web page': '\ufeff\n<!DOCTYPE html><html><body>Not found</body></html>',
    'Git LFS pointer': 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n',
    '\\.ort format': '\x14\0\0\0ORTM\0\0\0\0',
    JSON: '{"format": "graph-model"}',
    'TensorFlow Lite': '\x1c\0\0\0TFL3\0\0',
  };
  for (const [cause, text] of Object.entries(files))
    await refuses(Buffer.from(text), RegExp(cause));
  await refuses(join(folder, 'missing.onnx'), /missing\.onnx could not be read.*ENOENT/);
});

test('a file that is cut off anywhere is refused', async () => {
  const bytes = sumModel();
  await refuses(bytes.subarray(0, bytes.length >> 1), /cut off/);
  // The last part of this file names a domain that it does not use.
  for (let length = 1; length < bytes.length - 20; length++) {
    await refuses(bytes.subarray(0, length), /cut off|no graph|opset 0/);
  }
});

test('a damaged graph is refused with its fault', async () => {
  const faults = [
    [/cycle, through Add/, ({ node }) => node[0].input.splice(0, 1, node[0].output[0])],
    [/nothing in the model defines 'lost'/, ({ node }) => node[0].input.splice(0, 1, 'lost')],
    [/defines 'Add_2' twice/, ({ node }) => node.push(node[0])],
    [/lacks its input 2/, ({ node }) => node[0].input.pop()],
    [
      /takes 4000000000 bytes, but the file has 16/,
      ({ initializer }) => initializer[0].dims.fill(10n ** 9n),
    ],
    [/too large/, ({ initializer }) => initializer[0].dims.fill(2n ** 60n)],
    [/not a valid shape/, ({ initializer }) => initializer[0].dims.fill(-4n)],
    [/rank of 41/, ({ initializer }) => initializer[0].dims.push(...Array(40).fill(1n))],
    [/opset 99/, (_, { opsetImport }) => Object.assign(opsetImport[0], { version: 99n })],
  ];
  for (const [message, change] of faults) await refuses(sumModel(change), message);
});

test('nesting and functions that multiply are refused at their limits', async () => {
  const calling = (opType, count) =>
    Array.from({ length: count }, (_, at) => ({
      opType,
      domain: 'local',
      input: ['x'],
      output: [at ? `t${at}` : 'y'],
    }));
  const withFunctions = (bodies) =>
    sumModel(({ node }, model) => {
      Object.assign(node[0], { opType: 'F0', domain: 'local' });
      model.functions = bodies.map((body, at) => ({
        name: `F${at}`,
        domain: 'local',
        input: ['x'],
        output: ['y'],
        node: body,
      }));
    });
  await refuses(withFunctions([calling('F0', 1)]), /nested over 32 deep/);
  await refuses(
    withFunctions(Array.from({ length: 20 }, (_, at) => calling(`F${at + 1}`, 8))),
    /over 524288 nodes/,
  );
  const deep = sumModel((graph) => {
    for (let depth = 0; depth < 40; depth++)
      graph.node = [
        { opType: 'If', attribute: [{ name: 'then_branch', g: { node: graph.node } }] },
      ];
  });
  await refuses(deep, /nested over 100 deep/);
});

test('one error names all that is lacking, in subgraphs too', async () => {
  const graph = new OnnxGraph();
  const branch = new OnnxGraph({ prefix: 'branch' });
  const x = graph.op('Resize', [graph.op('my.Own', [graph.input([1])])], {
    mode: 'lanczos',
    sharpen: 1,
  });
  const then_branch = branch.asAttribute(branch.op('StringConcat', [x, x]));
  const y = graph.op('If', [graph.input([], BoolArray)], { then_branch, else_branch: then_branch });
  await refuses(
    graph.serialize(y),
    /: Resize with mode = lanczos; Resize with sharpen; StringConcat; my\.Own$/,
  );
});

test('a wrong feed or index fails that run alone', async () => {
  const graph = new OnnxGraph();
  const [table, indices] = [graph.input(['n', 2]), graph.input(['m'], BigInt64Array)];
  const y = graph.op('Gather', [table, indices]);
  const session = await ours.InferenceSession.create(graph.serialize(y));
  const tensor = ({ type, data, dims }) => new ours.Tensor(type, data, dims);
  const good = { [table]: new ours.Tensor(terms, [2, 2]), [indices]: tensor(int64s([-1])) };
  const faults = [
    [/'input_1' is missing/, { [indices]: undefined }],
    [/no input 'extra'. It takes input_0, input_1/, { extra: good[table] }],
    [/'input_1' must be a Tensor/, { [indices]: [1] }],
    [/'input_1' must be int64, not int32/, { [indices]: new ours.Tensor(Int32Array.of(1)) }],
    [/'input_0' must have the shape \[n,2\], not \[4\]/, { [table]: new ours.Tensor(terms) }],
    [/must have 6 values/, { [table]: Object.assign(new ours.Tensor(terms), { dims: [3, 2] }) }],
    [/Gather 'Gather_2': an index is outside \[-2, 1\]/, { [indices]: tensor(int64s([2])) }],
    [/an index is outside/, { [indices]: tensor(int64s([0, -3])) }],
    [/an index is outside/, { [indices]: tensor(int64s([2 ** 32])) }],
  ];
  for (const [message, feeds] of faults) {
    const [bad, beside] = [session.run({ ...good, ...feeds }), session.run(good)];
    await assert.rejects(bad, message);
    assert.deepEqual([...(await beside)[y].data], [3, 4]);
  }
  await session.release();
});

const withExternalData = (entries) =>
  sumModel(({ initializer: [tensor] }) => {
    const externalData = Object.entries(entries).map(([key, value]) => ({ key, value }));
    Object.assign(tensor, { rawData: undefined, dataLocation: 1, externalData });
  });

test("external data is read from the model's folder or the options, and from nowhere else", async (t) => {
  const data = Buffer.concat([Buffer.alloc(3), Buffer.from(terms.buffer)]);
  const [inner, model] = [join(folder, 'model'), join(folder, 'model/model.onnx')];
  mkdirSync(join(inner, 'sub folder'), { recursive: true });
  for (const file of ['outside.bin', 'model/sub folder/w.bin'])
    writeFileSync(join(folder, file), data);
  symlinkSync(join(folder, 'outside.bin'), join(inner, 'link.bin'));
  const server = await serveFolder(folder);
  t.after(server.close);
  const url = `${server.url}model/model.onnx`;
  const assertSums = async (source, options) => {
    const [outputs] = await runModel(ours, source, [ones], options);
    assert.deepEqual([...outputs.Add_2.data], [2, 3, 4, 5]);
  };

  const location = 'sub folder/w.bin';
  writeFileSync(model, withExternalData({ location, offset: '3' }));
  for (const source of [model, `${pathToFileURL(model)}`, url]) await assertSums(source);
  for (const given of [data, new Blob([data]), join(folder, 'outside.bin')]) {
    await assertSums(readFileSync(model), {
      externalData: [{ path: `./${location}`, data: given }],
    });
  }
  await refuses(readFileSync(model), /give its bytes in the option 'externalData'/);
  await refuses(`${server.url}none.onnx`, /status 404/);

  for (const location of [
    '../outside.bin',
    'a/../../outside.bin',
    '..\\outside.bin',
    join(folder, 'outside.bin'),
    `${server.url}outside.bin`,
  ]) {
    writeFileSync(model, withExternalData({ location, offset: '3' }));
    for (const source of [model, url]) await refuses(source, /outside the model's folder/);
  }
  assert.ok(!server.requests.includes('/outside.bin'));
  writeFileSync(model, withExternalData({ location: 'link.bin', offset: '3' }));
  await refuses(model, /outside the model's folder/);
  writeFileSync(model, withExternalData({ location, offset: '4' }));
  await refuses(model, /it has 19 bytes, and the tensor is from 4 to 20/);
});

test('a mutant of a valid file gives a result or an error of our own, and leaks nothing', async () => {
  const random = new Random(7);
  // A loop may rightly run for ever.
  const tests = (await nodeTests()).filter(
    ({ ops, bytes }) => !ops.includes('Loop') && bytes.length < 4000,
  );
  let results = 0;
  for (let round = 0; round < Number(process.env.TFX_MUTANTS ?? 6000); round++) {
    const { name, bytes, inputs } = random.pick(tests);
    const mutant = Uint8Array.from(bytes);
    for (let count = random.int(1, 2); count > 0; count--) {
      const at = random.int(0, mutant.length - 1);
      mutant[at] = random.pick([
        random.int(0, 255),
        random.int(0, 9),
        mutant[at] + 1,
        mutant[at] - 1,
      ]);
    }
    await runModel(ours, mutant, [inputs]).then(
      () => results++,
      ({ message }) =>
        assert.doesNotMatch(
          message,
          /Cannot read|not a function|not iterable|unreachable|out of bounds|trap|call stack/i,
          `${name}, round ${round}: ${message}`,
        ),
    );
    assert.equal(await heapTensorBytes(), 0, `${name}, round ${round}`);
  }
  assert.ok(results > 200, `only ${results} mutants ran`);
});
