// Each case is one in which a naive replay would be wrong.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { disposeRecordings, jit, whyNotReplayed } from 'tfjs-backend-xnnpack';
import { onCpu, tf } from '../support/backend.js';
import { checkPattern, checkRefused, compareWithPlain, noise, repeat } from '../support/jit.js';
import { eager, printedPlans, withFlag } from '../support/plans.js';

/** TFX_FAIL_ALLOCATION of src/backend.h. */
const failAllocationOption = 3;

const vector = (seed) => noise([12], seed);

/** A script that calls `fn` six times, on other values each time. */
const sixCalls =
  (makeFunction) =>
  ({ jit, see }) => {
    const fn = jit(makeFunction());
    repeat(6, (call) => see(fn(vector(call))));
  };

test('the third call is replayed, with no JavaScript of the function', () => {
  let runs = 0;
  const fn = jit((x) => {
    runs++;
    return tf.mul(tf.add(x, 1), 2);
  });
  assert.match(whyNotReplayed(fn), /not been called/);
  const results = repeat(5, (call) => tf.tidy(() => fn(tf.fill([9], call)).dataSync()[0]));
  assert.deepEqual([results, runs, whyNotReplayed(fn)], [[2, 4, 6, 8, 10], 2, null]);
  disposeRecordings(fn);
});

test('arguments and results may be trees of tensors and plain values', () =>
  checkPattern('..RR', ({ jit, see }) => {
    const fn = jit(({ pair: [a, b], scale }, label) => {
      const sum = tf.mul(tf.add(a, b), scale);
      return { sum, twice: [sum, sum], label, rank: a.rank, none: null };
    });
    repeat(4, (call) => {
      const { sum, twice, ...rest } = fn({ pair: [vector(call), vector(9)], scale: 3 }, 'x');
      see([sum, twice[0] === twice[1], rest]);
    });
  }));

test('shapes, dtypes, plain values and aliasing each get a recording of their own', () =>
  checkPattern(`${'.'.repeat(14)}RRRRRRR`, ({ jit, see }) => {
    const fn = jit((a, b, by) => tf.div(a === b ? a : tf.sub(a, b), by));
    repeat(3, (call) => {
      const [a, b] = [vector(call), vector(call + 5)];
      const whole = tf.cast(tf.mul(a, 9), 'int32');
      const table = tf.reshape(a, [12, 1]);
      const cases = [
        [a, b, 2],
        [a, a, 2],
        [a, b, 3],
        [a, b, 0],
        [a, b, -0],
        [table, b, 2],
        [whole, b, 2],
      ];
      for (const args of cases) see(fn(...args));
    });
  }));

test('an argument is told from a captured tensor and a variable with the same data', () =>
  checkPattern('..RR', ({ jit, see }) => {
    const weights = vector(9);
    const variable = tf.variable(weights);
    const fn = jit((x) => tf.sub(tf.mul(x, 2), tf.mul(tf.reshape(variable, [12]), weights)));
    repeat(2, () => see(fn(tf.clone(weights))));
    see(fn(vector(1)));
    variable.assign(vector(2));
    see(fn(tf.clone(weights)));
  }));

test('an argument that was always the same tensor is not taken for any tensor', () =>
  checkPattern('..R..R.R', ({ jit, see }) => {
    const weights = vector(9);
    const fn = jit((x) => tf.grad((v) => tf.sum(tf.mul(v, weights)))(x));
    for (const x of [weights, weights, weights, ...repeat(3, vector), weights, vector(4)])
      see(fn(x));
  }));

test('an argument that stays the same for a while costs one more recording', () =>
  checkPattern('..R.RR', ({ jit, see }) => {
    const [fn, first] = [jit((x) => tf.exp(x)), vector(9)];
    for (const x of [first, first, first, ...repeat(3, vector)]) see(fn(x));
  }));

test("a function gets the caller's own objects, and may tell equal ones apart", () =>
  checkPattern('..R...', ({ jit, see }) => {
    const [up, down] = [{}, {}];
    const fn = jit((x, way) => tf.add(x, way === up ? 1 : -1, structuredClone(way)));
    for (const [call, way] of [up, up, up, down, up, down].entries()) see(fn(vector(call), way));
  }));

test('a copy between variables is repeated, though they were equal when it was recorded', () =>
  checkPattern('..RR', ({ jit, see }) => {
    const source = tf.variable(vector(9));
    const target = tf.variable(source);
    const copy = jit(() => target.assign(source));
    repeat(4, (call) => {
      if (call > 1) source.assign(vector(call));
      see([copy(), target]);
    });
  }));

test('results are new tensors, even an argument, a constant or a variable', () => {
  const [x, constant] = [vector(1), vector(2)];
  const variable = tf.variable(constant);
  const fn = jit((given) => [given, constant, variable, tf.scalar(7), tf.zeros([3])]);
  const expected = [x, constant, constant].map((tensor) => tensor.arraySync());
  const before = tf.memory().numTensors;
  repeat(4, () => {
    const results = fn(x);
    assert.deepEqual(
      results.map((tensor) => tensor.arraySync()),
      [...expected, 7, [0, 0, 0]],
    );
    tf.dispose(results);
  });
  assert.deepEqual([whyNotReplayed(fn), tf.memory().numTensors], [null, before]);
  disposeRecordings(fn);
  tf.dispose([x, constant, variable]);
});

test('tiny tensors are not frozen', () =>
  checkPattern('..RRRR', ({ jit, see }) => {
    const count = tf.variable(tf.scalar(0));
    const fn = jit((x) => {
      count.assign(tf.add(count, 1));
      return tf.mul(tf.add(x, 1), count);
    });
    repeat(6, (call) => see([fn(tf.scalar(call < 2 ? 1 : call)), count]));
  }));

test('assignments are repeated in effect, a swap too', () =>
  checkPattern('..RRR', ({ jit, see }) => {
    const [a, b, last] = repeat(3, (seed) => tf.variable(vector(seed)));
    const fn = jit((x) => {
      const old = tf.clone(a);
      a.assign(b);
      b.assign(old);
      last.assign(x);
    });
    repeat(5, (call) => see([fn(vector(call + 3)), a, b, last]));
  }));

test('a variable that is an argument is the one that is assigned', () =>
  checkPattern('....RRRR', ({ jit, see }) => {
    const variables = repeat(2, (seed) => tf.variable(vector(seed)));
    const double = jit((variable) => variable.assign(tf.mul(variable, 2)));
    repeat(8, (call) => see([double(variables[call % 2]), ...variables]));
  }));

test('a method keeps the tensors of each object apart', () =>
  checkPattern('..R..R', ({ jit, see }) => {
    const apply = jit(function (x) {
      return tf.mul(x, this.weights);
    });
    const objects = repeat(2, (seed) => ({ weights: vector(seed), apply }));
    for (const object of objects) repeat(3, (call) => see(object.apply(vector(call))));
  }));

test('a read of what depends only on shapes is fine', () =>
  checkPattern(
    '..RRRR',
    sixCalls(() => (x) => tf.reshape(x, [-1, tf.sum(tf.range(0, 3)).arraySync()])),
  ));

for (const [name, buffer] of Object.entries({
  'a typed array': new Float32Array(12),
  'an array': Array(12).fill(0),
  'a typed array of a few values': new Float32Array(1),
})) {
  test(`${name} that starts as zeros and is refilled is never frozen`, () =>
    compareWithPlain(({ jit, see }) => {
      const fn = jit((x) => tf.add(x, tf.tensor(buffer)));
      repeat(8, (call) => {
        buffer.fill(call >> 2);
        see(fn(vector(call)));
      });
    }));
}

const refusals = {
  'reads an argument': [/depends on an argument/, () => (x) => tf.mul(x, tf.max(x).arraySync())],
  'makes a shape from an argument': [
    /depends on an argument/,
    () => (x) => tf.unique(tf.round(tf.mul(x, 5))).values,
  ],
  'reads a captured tensor': [
    /depends on a captured tensor/,
    () => {
      const gain = tf.scalar(2);
      return (x) => tf.mul(x, tf.neg(gain).arraySync());
    },
  ],
  'uploads many values': [/uploads more than/, () => (x) => tf.add(x, tf.ones([12]))],
  'keeps a tensor': [
    /keeps a tensor/,
    () => {
      let latest;
      return (x) => {
        latest?.dispose();
        latest = tf.keep(tf.neg(x));
        return tf.abs(x);
      };
    },
  ],
  'reads a variable': [
    /depends on a variable/,
    () => {
      const count = tf.variable(tf.scalar(0));
      return (x) => {
        count.assign(tf.add(count, 1));
        return count.arraySync() > 3 ? tf.neg(x) : tf.abs(x);
      };
    },
  ],
  'uploads other values in its second call': [
    /uploaded other values/,
    () => {
      let calls = 0;
      return (x) => tf.add(x, [1, 2, 2, 2, 2, 3][calls++]);
    },
  ],
  'changes an attribute in its second call': [
    /ran other ops/,
    () => {
      let calls = 0;
      return (x) => tf.leakyRelu(x, calls++);
    },
  ],
  'carries a tensor from call to call': [
    /captures other tensors/,
    () => {
      let state = vector(9);
      return (x) => {
        state = tf.add(state, x);
        return tf.neg(state);
      };
    },
  ],
  'stores its argument for the next call': [
    /captures other tensors/,
    () => {
      let previous = vector(9);
      return (x) => {
        const change = tf.sub(x, previous);
        previous = x;
        return change;
      };
    },
  ],
  'disposes its argument': [
    /disposes an argument/,
    () => (x) => {
      const y = tf.neg(x);
      x.dispose();
      return y;
    },
  ],
  'has a check of computed values other than indices': [
    /Bincount checks values/,
    () => (x) => tf.bincount(tf.cast(tf.abs(tf.mul(x, 4)), 'int32'), tf.ones([0]), 4),
  ],
  'returns strings': [/string tensor/, () => () => tf.tensor(['a'])],
};
for (const [name, [reason, makeFunction]] of Object.entries(refusals)) {
  test(`a function that ${name} runs plainly`, () => checkRefused(reason, sixCalls(makeFunction)));
}

test('a result that could be changed inside is not shared between calls', () => {
  const fn = jit(() => Float32Array.of(1));
  assert.equal(new Set(repeat(4, () => fn())).size, 4);
  assert.match(whyNotReplayed(fn), /Float32Array/);
});

test('a function that catches the error of a bad index is not frozen on that branch', () =>
  checkRefused(/recorded/, ({ jit, see }) => {
    const table = vector(9);
    const fn = jit((index) => {
      try {
        return tf.gather(table, index);
      } catch {
        return tf.zeros([1]);
      }
    });
    for (const index of [20, 20, 3]) see(fn(tf.tensor([index], [1], 'int32')));
  }));

test('an argument that may change inside runs plainly', () =>
  checkRefused(/Float32Array/, ({ jit, see }) => {
    const [fn, values] = [jit((given) => tf.tensor(given.slice())), new Float32Array(2)];
    repeat(5, (call) => see(fn(values.fill(call >> 1))));
  }));

test('random numbers are never frozen, even if two draws are equal', () => {
  const draws = {
    coin: () => tf.randomUniformInt([1], 0, 1),
    normal: () => tf.randomNormal([1], 0, 0),
    truncated: () => tf.truncatedNormal([1], 0, 0, 'float32', 1),
    multinomial: () => tf.multinomial([0, -1e9], 1),
    own: () => tf.scalar(Number(Math.random() < 2)),
  };
  for (const [name, draw] of Object.entries(draws)) {
    const fn = jit(() => tf.neg(draw()));
    repeat(4, () => tf.tidy(fn).dispose());
    assert.match(whyNotReplayed(fn), /random numbers/, name);
  }
});

test('dropout draws anew at each replay', (t) =>
  checkPattern('..RRRR', ({ jit, see }) => {
    let draws = 0;
    t.mock.method(Math, 'random', () => 1 / (2 + draws++));
    const fn = jit((x) => tf.dropout(tf.dropout(x, 0.25), 0.5, [1, 12]));
    repeat(6, () => see(fn(tf.ones([3, 12]))));
  }));

test('pixels are never frozen', () =>
  checkRefused(/takes pixels/, ({ jit, see }) => {
    const frame = { data: new Uint8Array(16), width: 2, height: 2 };
    const fn = jit(() => tf.browser.fromPixels(frame));
    repeat(5, (call) => {
      frame.data.fill(call >> 1);
      see(fn());
    });
  }));

test('a captured tensor that is disposed is recorded again, even if its data lives on', () =>
  checkPattern('..R..R', ({ jit, see }) => {
    let weights = vector(8);
    const fn = jit((x) => tf.mul(x, weights));
    repeat(3, (call) => see(fn(vector(call))));
    tf.clone(weights);
    weights.dispose();
    weights = vector(9);
    repeat(3, (call) => see(fn(vector(call))));
  }));

test('a captured tensor that was only folded, or is not needed, counts too', () =>
  checkPattern('..R..R..R', ({ jit, see }) => {
    const captured = [tf.scalar(2), vector(8)];
    const fn = jit((x) => [tf.neg(captured[0]), tf.add(x, tf.exp(captured[1]))][1]);
    repeat(3, (round) => {
      repeat(3, (call) => see(fn(vector(call))));
      const old = captured[round % 2];
      captured[round % 2] = tf.add(old, 1);
      old.dispose();
    });
  }));

test('a function that makes its constants at its first call is replayed later', () =>
  checkPattern(
    '...RRR',
    sixCalls(() => {
      let table;
      return (x) => {
        table ??= vector(9);
        return tf.mul(x, table);
      };
    }),
  ));

test('under a tape, a profile, debug mode or another backend, it runs plainly', async (t) => {
  t.mock.method(console, 'log', () => {});
  t.mock.method(console, 'warn', () => {});
  const fn = jit((x) => tf.square(x));
  const x = tf.tensor([3]);
  const check = (result, expected, reason) => {
    assert.deepEqual(result.arraySync(), [expected]);
    assert.match(whyNotReplayed(fn) ?? 'replayed', reason);
    result.dispose();
  };
  repeat(2, () => check(fn(x), 9, /recorded/));
  check(tf.grad(fn)(x), 6, /gradient/);
  const { result, kernelNames } = await tf.profile(() => fn(x));
  assert.deepEqual(kernelNames, ['Square']);
  check(result, 9, /profile/);
  check(
    withFlag('DEBUG', true, () => fn(x)),
    9,
    /debug/,
  );
  check(
    onCpu(() => fn(x)),
    9,
    /another backend/,
  );
  check(fn(x), 9, /replayed/);
  check(
    eager(() => fn(x)),
    9,
    /replayed/,
  );
  disposeRecordings(fn);
  x.dispose();
});

test('tensors and variables may move to another backend and back', () =>
  checkPattern('..R...R..RR', ({ jit, see }) => {
    const [weights, variable] = [vector(8), tf.variable(vector(9))];
    const fn = jit((x) => tf.add(tf.mul(x, weights), variable));
    repeat(3, (call) => see(fn(vector(call))));
    for (const tensor of [weights, variable]) {
      onCpu(() => tf.neg(tensor));
      repeat(4, (call) => see(fn(onCpu(() => vector(call)))));
    }
  }));

test('a jitted function within another becomes part of it', () =>
  checkPattern('..RR', ({ jit, see }) => {
    const inner = jit((x) => tf.tanh(x));
    repeat(3, (call) => inner(vector(call)));
    const outer = jit((x) => inner(tf.add(inner(x), 1)));
    repeat(4, (call) => see(outer(vector(call))));
  }));

test('an error in a recorded call leaves nothing behind', () =>
  checkPattern('..R', ({ jit, see }) => {
    const variable = tf.variable(vector(9));
    const { random } = Math;
    let fails = true;
    const fn = jit((x) => (fails ? tf.matMul(x, variable) : tf.add(x, variable)));
    assert.throws(() => fn(vector(0)));
    assert.equal(Math.random, random);
    fails = false;
    repeat(3, (call) => see(fn(vector(call))));
  }));

test('constants are folded, but large weights are not held twice', () => {
  const [small, large, x] = [noise([16, 16], 1), noise([16, 4096], 2), noise([4, 16], 3)];
  const fn = jit((given) =>
    tf.tidy(() => tf.matMul(tf.matMul(given, tf.exp(small)), tf.sin(large))),
  );
  const run = () => tf.tidy(() => fn(x).dataSync());
  const bytesBefore = tf.memory().tensorBytes;
  repeat(2, run);
  const plan = printedPlans(run).join('\n');
  assert.match(plan, /sin/);
  assert.doesNotMatch(plan, /exp/);
  assert.ok(tf.memory().tensorBytes - bytesBefore < 4096);
  disposeRecordings(fn);
  assert.equal(tf.memory().tensorBytes, bytesBefore);
  tf.dispose([small, large, x]);
});

test('recordings are bounded in number and in bytes', () => {
  const x = vector(0);
  const bytesBefore = tf.memory().tensorBytes;
  const heldBytes = () => tf.memory().tensorBytes - bytesBefore;
  const replayWith = (fn, ...args) => repeat(20, () => tf.tidy(() => fn(x, ...args).dataSync()[0]));
  const addTable = (length) => (given) => tf.add(tf.sum(given), tf.range(0, length));
  const byKey = jit(addTable(256));
  repeat(100, (key) => replayWith(byKey, key));
  assert.ok(heldBytes() > 0 && heldBytes() < 32 * 1500, `${heldBytes()} bytes`);
  const large = repeat(80, () => jit(addTable(1 << 18)));
  for (const fn of large) replayWith(fn);
  assert.ok(heldBytes() <= 64 << 20, `${heldBytes()} bytes`);
  replayWith(large[0]);
  assert.equal(whyNotReplayed(large[0]), null);
  [byKey, ...large].forEach(disposeRecordings);
  assert.equal(heldBytes(), 0);
  x.dispose();
});

test('recordings that are never replayed become rare', () => {
  const variable = tf.variable(vector(9));
  const fn = jit((x) => tf.add(x, variable));
  const reasons = repeat(1000, (call) => {
    variable.trainable = call % 3 === 0;
    tf.tidy(() => void fn(tf.zeros([1 + (call % 2) * (call % 97), 12])));
    return whyNotReplayed(fn);
  });
  const count = (wanted) => reasons.slice(200).filter((reason) => reason === wanted).length;
  assert.ok(count('this call was recorded') <= 800 / 64 + count(null) / 8 + 16);
  disposeRecordings(fn);
  variable.dispose();
});

test('a recorded call leaves Math, the engine and the optimisers as they were', () => {
  const owners = [Math, tf.engine(), tf.Optimizer.prototype];
  const members = () => owners.map((owner) => Object.getOwnPropertyDescriptors(owner));
  const before = members();
  jit(() => {})();
  assert.deepEqual(members(), before);
});

test('a call survives the failure of any one allocation', () => {
  const { runtime } = tf.backend();
  const failAllocation = (nth) => runtime.setOption(failAllocationOption, nth);
  const bytesBefore = tf.memory().tensorBytes;
  for (let nth = 1; nth < 60; nth++) {
    const [total, x] = [tf.tidy(() => tf.variable(tf.zeros([12]))), tf.fill([12], 1)];
    const fn = jit((given) => tf.tidy(() => total.assign(tf.add(total, tf.mul(given, tf.exp(0))))));
    let calls = 0;
    failAllocation(nth);
    repeat(5, () => {
      try {
        fn(x);
        calls++;
      } catch (error) {
        assert.match(error.message, /out of memory/);
      }
    });
    failAllocation(0);
    assert.deepEqual(total.arraySync(), Array(12).fill(calls));
    disposeRecordings(fn);
    tf.dispose([total, x]);
    tf.time(() => {});
    assert.equal(tf.memory().tensorBytes, bytesBefore, `allocation ${nth}`);
  }
});

test('jit refuses what is neither a function nor a model', () => {
  for (const bad of [undefined, null, 3, {}]) assert.throws(() => jit(bad), /jit: the argument/);
  assert.throws(() => whyNotReplayed(() => {}), /must be a result of jit/);
});

const writes = {
  'a field': (cache, x) => {
    cache.keys = [tf.add(cache.keys[0], x)];
  },
  'a push': (cache, x) => cache.keys.push(x),
  'a deletion': (cache) => delete cache.mark,
};
for (const [name, write] of Object.entries(writes)) {
  test(`${name} in an argument reaches the caller at every call`, () =>
    checkRefused(/writes to an array or an object/, ({ jit, see }) => {
      const fn = jit(({ cache }, x) => {
        write(cache, x);
        return tf.addN(cache.keys);
      });
      repeat(5, (call) => {
        const cache = { keys: [vector(call)], mark: true };
        see([fn(Object.freeze({ cache }), vector(call + 9)), ...cache.keys, cache.mark]);
      });
    }));
}

test('frozen arguments are replayed', () =>
  checkPattern('..RR', ({ jit, see }) => {
    const fn = jit(({ pair }) => tf.sub(...pair));
    const frozen = (call) => Object.freeze({ pair: Object.freeze([vector(call), vector(9)]) });
    repeat(4, (call) => see(fn(frozen(call))));
  }));

test('a misspelt option is refused', () => {
  assert.throws(() => jit((x) => x, { precison: 'int8' }), /jit: there is no option 'precison'/);
});
