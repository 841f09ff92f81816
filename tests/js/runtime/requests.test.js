// Many requests at once: what each waits for, and what they hold. No test here looks at a clock.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate as turn } from 'node:timers/promises';
import { tf } from '../support/backend.js';
import { deferred, printedPlans } from '../support/plans.js';

const megabyte = 2 ** 20;
const width = 256;

/** Every value of the result is 1. A layer on 512 rows is about a quarter of a slice. */
const model = (weights, rows, layers) =>
  deferred(() =>
    tf.tidy(() => {
      let y = tf.fill([rows, width], 1);
      for (let layer = 0; layer < layers; layer++) y = tf.relu(tf.matMul(y, weights));
      return tf.mean(y);
    }),
  );
const short = (weights) => model(weights, 4, 1);
const long = (weights) => model(weights, 512, 60);

async function answer(result) {
  const read = result.data();
  result.dispose();
  assert.deepEqual([...(await read)], [1]);
}

function peakDuring(work) {
  const before = tf.memory().tensorBytes;
  return work().then(() => tf.memory().peakTensorBytes - before);
}

/** The weights start out pending. */
function requestTest(name, body) {
  test(name, async () => {
    const weights = deferred(() => tf.fill([width, width], 1 / width));
    await body(weights);
    weights.dispose();
    const { numTensors, tensorBytes, pendingOps } = tf.memory();
    assert.deepEqual([numTensors, tensorBytes, pendingOps], [0, 0, 0]);
  });
}

const earlierWork = {
  'is unread': async () => {},
  'has started by itself': turn,
  'is being read': async (result) => void result.data(),
};

for (const [name, start] of Object.entries(earlierWork)) {
  for (const read of ['data', 'dataSync']) {
    requestTest(
      `${read} does not wait for work on the same weights that ${name}`,
      async (weights) => {
        const [slow, quick] = [long(weights), short(weights)];
        await start(slow);
        assert.equal((await quick[read]())[0], 1);
        assert.ok(tf.memory().pendingOps > 10);
        quick.dispose();
        await answer(slow);
      },
    );
  }
}

requestTest(
  'a short read overtakes any number of long ones, which end in order',
  async (weights) => {
    const order = [];
    const reads = [0, 1, 2, 3, 4, 5].map((index) =>
      answer(long(weights)).then(() => order.push(index)),
    );
    await turn();
    await answer(short(weights));
    assert.deepEqual(order, []);
    await Promise.all(reads);
    assert.deepEqual(order, [0, 1, 2, 3, 4, 5]);
  },
);

requestTest('a short head does not wait for a long one on the same input', async (weights) => {
  const [quick, slow] = deferred(() =>
    tf.tidy(() => {
      const trunk = tf.abs(tf.fill([width, width], 1 / width));
      return [short(trunk), tf.mul(long(weights), tf.sum(tf.max(trunk, 0)))];
    }),
  );
  await answer(quick);
  assert.ok(tf.memory().pendingOps > 10);
  await answer(slow);
});

requestTest('short reads without end do not starve a long one', async (weights) => {
  let isAnswered = false;
  const slow = answer(long(weights)).then(() => {
    isAnswered = true;
  });
  const client = async (rows) => {
    while (!isAnswered) await answer(model(weights, rows, 2));
  };
  await Promise.all([slow, ...[1, 4, 64, 512, 512].map(client)]);
});

requestTest('reads without end do not starve unread work', async (weights) => {
  const unread = model(weights, 64, 4);
  const client = async () => {
    for (let i = 0; i < 200; i++) await answer(model(weights, 512, 2));
  };
  await Promise.all([client(), client(), answer(long(weights))]);
  assert.equal(tf.memory().pendingOps, 0);
  await answer(unread);
});

requestTest('each request keeps its cached plan, however they interleave', async (weights) => {
  const kinds = [() => short(weights), () => model(weights, 8, 3), () => model(weights, 2, 5)];
  weights.dataSync();
  for (const kind of kinds) await answer(kind());
  const results = [];
  const plans = printedPlans(() => {
    results.push(...[2, 0, 1, 1, 0, 2].map((kind) => kinds[kind]()));
    for (const index of [3, 0, 5, 1, 4, 2]) results[index].dataSync();
  });
  tf.dispose(results);
  assert.deepEqual(
    plans.join().match(/\w+ plan/g),
    results.map(() => 'replayed plan'),
  );
});

requestTest('a burst needs the memory of a few requests', async (weights) => {
  const rows = (index) => 2048 >> (index % 4);
  const request = (index) => answer(model(weights, rows(index), 4));
  const alone = await peakDuring(() => request(0));
  const burst = await peakDuring(() =>
    Promise.all(Array.from({ length: 24 }, (_, i) => request(i))),
  );
  assert.ok(burst < 2 * alone, `${burst} bytes, and ${alone} alone`);
});

requestTest('requests that wait for their turn do not hold their photos', async (weights) => {
  const pixels = new Float32Array(720 * 1280 * 3).fill(1);
  const request = () =>
    answer(
      deferred(() =>
        tf.tidy(() => {
          const small = tf.image.resizeBilinear(tf.tensor(pixels, [720, 1280, 3]), [64, width]);
          let y = tf.reshape(small, [-1, width]);
          for (let layer = 0; layer < 30; layer++) y = tf.matMul(y, weights);
          return tf.mean(y);
        }),
      ),
    );
  const peak = await peakDuring(() => Promise.all(Array.from({ length: 12 }, request)));
  assert.ok(peak < 3 * pixels.byteLength, `${peak} bytes`);
});

requestTest('ops do not wait for the reads that are under way, however many', async (weights) => {
  const slow = answer(long(weights));
  const reads = Array.from({ length: 150 }, () => answer(model(weights, 2, 100)));
  // Each is planned as a hundred steps, and only the first few share a slice as they begin.
  assert.ok(tf.memory().pendingOps > 100 * 100);
  await Promise.all([slow, ...reads]);
});

requestTest('the bound on pending work falls between calls', async (weights) => {
  const [x, filler] = [tf.ones([8, 256, 4]), tf.ones([16])];
  const encode = () => {
    let y = x;
    for (let layer = 0; layer < 2; layer++) {
      y = tf.matMul(tf.softmax(tf.matMul(y, y, false, true)), y);
      for (let op = 0; op < 700; op++) tf.neg(filler);
    }
    return tf.mul(tf.mean(y), short(weights));
  };
  const pileUp = () => {
    let total = tf.ones([16]);
    for (let op = 0; op < 1500; op++) total = tf.neg(total);
    return tf.mul(encode(), tf.max(total));
  };
  const peak = await peakDuring(async () => {
    const results = deferred(() => Array.from({ length: 24 }, () => tf.tidy(pileUp)));
    assert.ok(tf.memory().pendingOps < 24 * 1500, 'the bound was not reached');
    await Promise.all(results.map(answer));
  });
  tf.dispose([x, filler]);
  assert.ok(peak < megabyte, `${peak} bytes, where one layer's scores take 2 MB`);
});

requestTest('a loop that never reads or yields keeps a bounded queue', async () => {
  const total = tf.tidy(() => tf.variable(tf.zeros([16])));
  let most = 0;
  for (let step = 1; step <= 60000; step++) {
    deferred(() => tf.tidy(() => total.assign(tf.add(total, tf.onesLike(total)))));
    if (step % 1000 === 0) most = Math.max(most, tf.memory().pendingOps);
  }
  assert.equal(total.dataSync()[0], 60000);
  total.dispose();
  assert.ok(most < 40000, `${most} ops were pending`);
});

requestTest('a loop that yields is never made to wait within an op', async (weights) => {
  const state = tf.tidy(() => tf.variable(tf.ones([2048, width])));
  for (let frame = 0; frame < 20; frame++) {
    const before = tf.memory().pendingOps;
    deferred(() => tf.tidy(() => state.assign(tf.relu(tf.matMul(state, weights)))));
    assert.equal(tf.memory().pendingOps, before + 2);
    assert.ok(before <= 4 * 2, `${before} ops wait`);
    await tf.nextFrame();
  }
  await answer(tf.mean(state));
  state.dispose();
});

requestTest('tf.time runs the work whose result it disposes, fused as ever', async (weights) => {
  weights.dataSync();
  const plans = printedPlans(() => tf.time(() => model(weights, 4, 1).dispose()));
  assert.match(plans.join(), /matmul\(clamp\)/);
});
