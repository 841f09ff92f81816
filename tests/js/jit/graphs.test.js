// Small GraphModels with the structures that detectors have.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { deregisterOp, registerOp } from '@tensorflow/tfjs-converter';
import { jit, whyNotReplayed } from 'tfjs-backend-xnnpack';
import { tf } from '../support/backend.js';
import { float, graphOf, int } from '../support/graphs.js';
import {
  checkPattern,
  checkRefused,
  compareWithPlain,
  noise,
  repeat,
  repeatAsync,
} from '../support/jit.js';

const boxes = (seed) => noise([20, 4], seed);

const scaled = () => graphOf({ y: ['Mul', 'x', 'w'], z: ['Tanh', 'y'] }, { w: float(2) });

test('a graph is replayed from its second call, for each choice of outputs', () =>
  checkPattern('.R.R', ({ jit, see }) => {
    const graph = jit(scaled());
    repeat(2, (call) => see(graph.predict(boxes(call))));
    repeat(2, (call) => see(graph.execute({ x: boxes(call) }, ['y', 'z'])));
  }));

test('new weights take effect, also within a jitted function', () =>
  checkPattern('.R.R..R..R', ({ jit, see }) => {
    const graph = jit(scaled());
    const replaceWeight = (value) => {
      graph.weights.w = [tf.scalar(value)];
    };
    repeat(2, (call) => see(graph.predict(boxes(call))));
    replaceWeight(3);
    repeat(2, (call) => see(graph.predict(boxes(call))));
    const outer = jit((x) => tf.neg(graph.predict(x)));
    repeat(3, (call) => see(outer(boxes(call))));
    replaceWeight(4);
    repeat(3, (call) => see(outer(boxes(call))));
  }));

test('a custom op with state of its own runs plainly', (t) => {
  t.after(() => deregisterOp('Count'));
  return checkRefused(/custom op/, ({ jit, see }) => {
    let calls = 0;
    registerOp('Count', ({ inputs }) => tf.add(inputs[0], calls++));
    const graph = jit(graphOf({ y: ['Count', 'x'] }));
    repeat(4, (call) => see(graph.predict(boxes(call))));
  });
});

test('a function may vouch for a custom op, and the graph may read its weights there', (t) => {
  t.after(() => deregisterOp('Twice'));
  registerOp('Twice', ({ inputs }) => tf.mul(inputs[0], 2));
  return checkPattern('..RR', ({ jit, see }) => {
    const graph = jit(graphOf({ y: ['Twice', 'x'], z: ['Sum', 'y', 'axis'] }, { axis: int(1) }));
    const fn = jit((x) => graph.predict(x));
    repeat(4, (call) => see(fn(boxes(call))));
  });
});

test('disposing a model frees its recordings', () => {
  const before = tf.memory().tensorBytes;
  const graph = jit(scaled());
  repeat(2, (call) => tf.tidy(() => graph.predict(boxes(call)).dataSync()));
  graph.dispose();
  assert.equal(tf.memory().tensorBytes, before);
});

test('a model without the known private fields runs plainly', () => {
  const model = jit({ predict: (x) => x + 1 });
  assert.equal(model.predict(1), 2);
  assert.match(whyNotReplayed(model), /not a GraphModel/);
});

const settings = {
  most: int(6),
  iou: float(0.1),
  least: float(0.2),
  sigma: float(0.5),
  one: int(1),
};
const suppressions = {
  NonMaxSuppressionV2: ['most', 'iou'],
  NonMaxSuppressionV3: ['most', 'iou', 'least'],
  NonMaxSuppressionV4: ['most', 'iou', 'least'],
  NonMaxSuppressionV5: ['most', 'iou', 'least', 'sigma'],
};

/** Runs a graph four times, and returns the reasons, and the kernels of the last jitted run. */
async function runAsync(t, makeGraph, outputs) {
  t.mock.method(console, 'warn', () => {});
  const runKernel = t.mock.method(tf.engine(), 'runKernel');
  const { reasons } = await compareWithPlain(async ({ jit, see }) => {
    const graph = jit(makeGraph());
    await repeatAsync(4, async (call) => {
      runKernel.mock.resetCalls();
      see(await graph.executeAsync(boxes(call), outputs));
    });
  });
  return { reasons, kernels: runKernel.mock.calls.map((call) => call.arguments[0]) };
}

for (const [op, inputs] of Object.entries(suppressions)) {
  test(`the graph before ${op} is replayed, and the suppression is a kernel`, async (t) => {
    const nodes = {
      corners: ['Tanh', 'x'],
      scores: ['Sum', 'x', 'one'],
      chosen: [op, 'corners', 'scores', ...inputs],
      y: ['Gather', 'corners', 'chosen'],
    };
    const outputs = ['y', 'scores', op < 'NonMaxSuppressionV4' ? 'chosen' : 'chosen:1'];
    const { reasons, kernels } = await runAsync(t, () => graphOf(nodes, settings), outputs);
    assert.match(reasons[0], /recorded/);
    assert.ok(
      kernels.some((name) => name.startsWith('NonMax')),
      `${kernels}`,
    );
    assert.ok(!kernels.includes('Tanh'), `${kernels}`);
  });
}

test('the graph after a suppression is replayed for each number of boxes', async () => {
  const nodes = {
    scores: ['Sum', 'x', 'one'],
    chosen: ['NonMaxSuppressionV3', 'x', 'scores', 'most', 'iou', 'least'],
    picked: ['Gather', 'x', 'chosen'],
    y: ['Sin', 'picked'],
  };
  const counts = [1, 2, 1, 0, 2, 0];
  const apart = (count) =>
    tf.tensor(repeat(4, (i) => (i < count ? [i, i, i + 1, i + 1] : [0, 0, 0, 0])));
  await checkPattern('..R.RR', async ({ jit, see }) => {
    const graph = jit(graphOf(nodes, settings));
    for (const [call, count] of counts.entries()) {
      const y = await graph.executeAsync(tf.mul(apart(count), call + 1), 'y');
      assert.equal(y.shape[0], count);
      see(y);
    }
  });
});

test('a size that is computed from the input divides the graph, and joins the key', async (t) => {
  t.mock.method(console, 'warn', () => {});
  const nodes = {
    whole: ['Shape', 'x'],
    start: ['Tanh', 'x'],
    sums: ['Sum', 'start', 'one'],
    best: ['ArgMax', 'sums', 'first'],
    size: ['Pack', 'best', 'one'],
    column: ['Slice', 'start', 'origin', 'size'],
    total: ['Sum', 'column', 'first'],
    y: ['BroadcastTo', 'total', 'whole'],
  };
  const constants = { first: int(0), one: int(1), origin: ['int32', [2], 0, 0] };
  await checkPattern('..RR', async ({ jit, see }) => {
    const graph = jit(graphOf(nodes, constants));
    for (const [call, best] of [3, 7, 3, 7].entries()) {
      const peak = tf.expandDims(tf.oneHot(best, 20, 9), 1);
      see(await graph.executeAsync(tf.add(boxes(call), peak), 'y'));
    }
  });
});

/** Applies the nodes of `body`, from `item` to `next`, until `count` reaches the node `limit`. */
const loop = (start, body) => ({
  enterItem: ['Enter', start],
  enterCount: ['Enter', 'zero'],
  enterLimit: ['ConstantEnter', 'limit'],
  mergeItem: ['Merge', 'enterItem', 'nextItem'],
  mergeCount: ['Merge', 'enterCount', 'nextCount'],
  goesOn: ['Less', 'mergeCount', 'enterLimit'],
  condition: ['LoopCond', 'goesOn'],
  switchItem: ['Switch', 'mergeItem', 'condition'],
  switchCount: ['Switch', 'mergeCount', 'condition'],
  item: ['Identity', 'switchItem:1'],
  count: ['Add', 'switchCount:1', 'step'],
  ...body,
  nextItem: ['NextIteration', 'next'],
  nextCount: ['NextIteration', 'count'],
  exit: ['Exit', 'switchItem'],
});
const counting = { zero: float(0), step: float(1) };

test('a loop of a fixed length is replayed', async (t) => {
  const nodes = { ...loop('x', { next: ['Sin', 'item'] }), y: ['Tanh', 'exit'] };
  const { reasons } = await runAsync(
    t,
    () => graphOf(nodes, { ...counting, limit: float(3) }),
    'y',
  );
  assert.deepEqual(reasons.slice(1), [null, null, null]);
});

test('the graph before a loop whose length depends on the input is replayed', async (t) => {
  const nodes = {
    start: ['Tanh', 'x'],
    sum: ['Sum', 'start', 'axes'],
    limit: ['Abs', 'sum'],
    ...loop('start', { next: ['Sin', 'item'] }),
    y: ['Neg', 'exit'],
  };
  const constants = { ...counting, axes: ['int32', [2], 0, 1] };
  const { reasons, kernels } = await runAsync(t, () => graphOf(nodes, constants), 'y');
  assert.match(reasons.at(-1), /only the graph up to/);
  assert.ok(kernels.includes('Neg') && !kernels.includes('Tanh'), `${kernels}`);
});

test('a suppression within a loop is a kernel at each iteration', async (t) => {
  const body = {
    scores: ['Sum', 'item', 'one'],
    chosen: ['NonMaxSuppressionV3', 'item', 'scores', 'most', 'iou', 'least'],
    picked: ['Gather', 'item', 'chosen'],
    next: ['Sin', 'picked'],
  };
  const nodes = { start: ['Tanh', 'x'], ...loop('start', body), y: ['Neg', 'exit'] };
  const constants = { ...settings, ...counting, limit: float(2) };
  const { kernels } = await runAsync(t, () => graphOf(nodes, constants), 'y');
  assert.equal(kernels.filter((name) => name.startsWith('NonMax')).length, 2);
  assert.ok(!kernels.includes('Tanh'), `${kernels}`);
});

test('a branch that depends on the input is followed', async (t) => {
  const nodes = {
    start: ['Tanh', 'x'],
    sum: ['Sum', 'start', 'axes'],
    isPositive: ['Greater', 'sum', 'zero'],
    branch: ['Switch', 'start', 'isPositive'],
    no: ['Sin', 'branch'],
    yes: ['Cos', 'branch:1'],
    y: ['Merge', 'no', 'yes'],
  };
  const constants = { zero: float(0), axes: ['int32', [2], 0, 1] };
  const signs = repeat(4, (call) => tf.tidy(() => tf.sum(tf.tanh(boxes(call))).arraySync() > 0));
  assert.equal(new Set(signs).size, 2);
  const { kernels } = await runAsync(t, () => graphOf(nodes, constants), 'y');
  assert.ok(!kernels.includes('Tanh'), `${kernels}`);
});
