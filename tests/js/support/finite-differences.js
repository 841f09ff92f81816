// Checks a gradient against central differences of the forward op.
import assert from 'node:assert/strict';
import { tf } from './backend.js';
import { evaluate, withoutLeaks } from './differential.js';

const step = 1 / 128;
const directions = 2;

const total = (values) => values.reduce((sum, value) => sum + value, 0);

/**
 * `run` takes the inputs as tensors and returns one. Each input is moved along random directions,
 * which must cross no kink, and the outputs are weighted at random.
 */
export function checkGradients(random, inputs, run) {
  const [y] = evaluate(run, inputs);
  const dy = random.tensor(y.shape);
  const backward = (weights, ...tensors) => tf.grads(run)(tensors, weights);
  const gradients = withoutLeaks(() => evaluate(backward, [dy, ...inputs]));
  // A window of padding alone has no finite value, and depends on no input.
  const counted = (values) => values.filter((_, at) => Number.isFinite(y.values[at]));
  const rounding = 1e-4 * Math.hypot(1, ...counted(y.values));

  inputs.forEach((input, index) => {
    for (let turn = 0; turn < directions; turn++) {
      const direction = random.list(input.values.length, () => random.float());
      const [ahead, behind] = [step, -step].map((distance) => {
        const values = input.values.map((value, at) => value + distance * direction[at]);
        return evaluate(run, inputs.with(index, { ...input, values }))[0].values;
      });
      const slopes = counted(dy.values.map((w, at) => (w * (ahead[at] - behind[at])) / (2 * step)));
      const claimed = total(gradients[index].values.map((value, at) => value * direction[at]));
      assert.ok(
        Math.abs(claimed - total(slopes)) <= rounding + 2e-3 * Math.hypot(...slopes),
        `along input ${index} the gradient gives ${claimed}, and differences ${total(slopes)}`,
      );
    }
  });
}

/**
 * A case for `check`, of any size: the gradient of a linear map f is its transpose, so that
 * the products of f(x) with dy, and of x with the gradient, add up to the same.
 */
export function transposeCase(random, shape, linear) {
  const x = random.tensor(shape);
  const [y] = evaluate(linear, [x]);
  const dy = random.tensor(y.shape);
  const counted = y.values.map((value, at) => (Number.isNaN(value) ? 0 : value * dy.values[at]));
  return {
    inputs: [x, dy],
    run: (input, weights) => tf.sum(tf.mul(input, tf.grad(linear)(input, weights))),
    reference: () => ({ shape: [], values: [total(counted)] }),
    tolerance: {
      absolute: 1e-5 * Math.sqrt(1 + total(counted.map((term) => term * term))),
      relative: 1e-5,
    },
  };
}
