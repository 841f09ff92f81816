// A timed plan names the layers or nodes that each step came from.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { layers, sequential } from '@tensorflow/tfjs-layers';
import { jit } from 'tfjs-backend-xnnpack';
import { float, graphOf } from '../support/graphs.js';
import { noise, repeat } from '../support/jit.js';
import { printedPlans } from '../support/plans.js';

const x = noise([16, 64], 0);

/** Calls `run` until it is replayed, without the flag and then with it. */
function lastPlan(run) {
  const read = () => run().dataSync();
  repeat(3, read);
  return repeat(3, () => printedPlans(read, 'times'))[2].join('\n');
}

test('the steps of a LayersModel bear the names of its layers, also within a function', () => {
  const dense = (name, units) => layers.dense({ name, units, inputShape: [64] });
  const net = jit(sequential({ layers: [dense('hidden', 64), dense('scores', 8)] }));
  for (const run of [() => net.predict(x), jit((given) => net.predict(given)).bind(null, x)]) {
    assert.match(lastPlan(run), /16,64\].* @hidden\b.*\n.*16,8\].* @scores\b/);
  }
});

test('the steps of a GraphModel bear the names of its nodes', () => {
  const graph = jit(
    graphOf({ odds: ['Softmax', 'x'], y: ['Pow', 'odds', 'w'] }, { w: float(0.3) }),
  );
  assert.match(
    lastPlan(() => graph.predict(x)),
    /softmax.* @odds\b.*\n.* @y\b/,
  );
});
