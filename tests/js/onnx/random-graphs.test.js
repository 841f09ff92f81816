// Seeded graphs beside onnxruntime-web. TFX_SEED=n runs one alone, and TFX_GRAPHS=n sets their number.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { OnnxGraph } from '../../../common/onnx/graph.js';
import { heapTensorBytes } from '../../../common/onnx/runtimes.js';
import { Random, sizeOf } from '../support/random.js';
import { assertAgrees, floats, onOracle, weights } from './oracle.js';
import { steps } from './random-steps.js';

const { TFX_SEED, TFX_GRAPHS = 250 } = process.env;
const deck = steps.flatMap(([odds, ...step]) => Array(odds).fill(step));
const mostElements = 20_000;

/** The oracle runs the graph after each step, which gives the next step its shape. */
async function drawGraph(seed) {
  const random = new Random(seed);
  const graph = new OnnxGraph();
  const shape = [
    random.int(1, 2),
    random.pick([1, 3, 4, 8]),
    ...random.shape(random.pick([1, 2, 2, 2, 3]), 2, 10),
  ];
  const input = graph.input(shape);
  const inputs = { [input]: floats(random, shape) };
  const made = [{ name: input, shape }];
  const tools = {
    graph,
    random,
    weights: (...args) => weights(graph, random, ...args),
    alike: (wanted) => random.pick(made.filter((each) => `${each.shape}` === `${wanted}`)).name,
  };
  for (let count = random.int(3, 10); count > 0; count--) {
    const x = random.chance(0.85) ? made.at(-1) : random.pick(made);
    const [, step] = random.pick(deck.filter(([suits]) => suits(x.shape)));
    const undo = graph.checkpoint();
    const name = step(tools, x.name, x.shape);
    const [{ [name]: y }] = await onOracle(graph.serialize(name), [inputs]).catch(() => [{}]);
    const size = y?.dims.length > 0 && y.dims.length <= 6 ? sizeOf(y.dims) : 0;
    // A result that is all rounding, such as x less its mean over one element, cannot be compared.
    const isTame =
      size > 0 &&
      y.data.every((value) => Math.abs(value) < 1e3) &&
      y.data.some((value) => Math.abs(value) > 0.02);
    if (isTame && size <= mostElements) made.push({ name, shape: [...y.dims] });
    else undo();
  }
  const outputs = new Set([made.at(-1), random.pick(made)].map(({ name }) => name));
  return { model: graph.serialize(...outputs), inputs, length: made.length - 1 };
}

test('random graphs agree with onnxruntime-web', async () => {
  const seeds = TFX_SEED ? [Number(TFX_SEED)] : Array(Number(TFX_GRAPHS)).keys();
  const [faults, lengths] = [[], []];
  for (const seed of seeds) {
    const { model, inputs, length } = await drawGraph(seed);
    lengths.push(length);
    await assertAgrees(model, [inputs, inputs]).catch((error) =>
      faults.push(`TFX_SEED=${seed}: ${error.message}`),
    );
  }
  assert.deepEqual(faults, []);
  if (!TFX_SEED)
    assert.ok(lengths.reduce((a, b) => a + b) > 5 * lengths.length, 'most steps were dropped');
  assert.equal(await heapTensorBytes(), 0);
});
