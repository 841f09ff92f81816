// The plan's text with the time of each step.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { tf } from '../support/backend.js';
import { deferred, printedPlans } from '../support/plans.js';

test('a timed plan gives each step its time, and a rate that counts its work', () => {
  const [x, filter] = [tf.ones([1, 64, 64, 32]), tf.ones([3, 3, 32, 48])];
  let values;
  const pooled = () => tf.maxPool(tf.relu(tf.conv2d(x, filter, 2, 'valid')), 2, 2, 'valid');
  const lines = deferred(() =>
    printedPlans(() => {
      values = tf.tidy(pooled).dataSync();
    }, 'times'),
  );
  assert.ok(values.every((value) => value === 3 * 3 * 32));
  const figures = (pattern) => lines.join('\n').match(pattern).slice(1).map(Number);
  const [convMs, gigaflops] = figures(/^ {2}conv\(clamp\) .*: ([\d.]+) ms, ([\d.]+) GFLOP\/s$/m);
  const [poolMs] = figures(/^ {2}max_pool .*: ([\d.]+) ms, [\d.]+ GB\/s$/m);
  const [total] = figures(/max_pool .*\n {2}all steps: ([\d.]+) ms$/m);
  const expected = (2 * 31 * 31 * filter.size) / convMs / 1e6;
  assert.ok(Math.abs(gigaflops - expected) <= 0.051 + expected / 100, lines.join('\n'));
  assert.ok(total >= convMs + poolMs - 0.002);
  assert.doesNotMatch(printedPlans(() => tf.tidy(pooled).dataSync()).join('\n'), / ms/);
});
