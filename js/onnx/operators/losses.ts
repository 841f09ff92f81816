import { Fn } from '../../generated/ops.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { saturate } from '../types.js';
import { gatherElements } from './indexing.js';
import { type Attributes, number, type Operators, oneOf, operator } from './operator.js';
import { logSoftmax } from './reductions.js';
import { unsqueeze } from './shapes.js';

const lossAttributes = { ignore_index: number, reduction: oneOf('mean', 'sum', 'none') };

function likelihoodLoss(
  g: Lowering,
  [logs, labels, weights]: readonly Operand[],
  { ignore_index, reduction }: Attributes<typeof lossAttributes>,
) {
  const isIgnored =
    ignore_index === undefined ? g.operand(0, 'bool') : g.equal(labels, saturate(ignore_index));
  const classes = g.where(isIgnored, 0, labels);
  const picked = ops.reshaped(gatherElements(g, logs, unsqueeze(classes, [1]), 1), labels.shape);
  const factors = g.where(
    isIgnored,
    0,
    weights ? ops.take(g, weights, classes) : ops.fill(g, labels.shape, 'float32', 1),
  );
  const losses = g.where(isIgnored, 0, g.multiply(g.float(Fn.negate, picked), factors));
  if (reduction === 'none') return losses;
  const total = ops.sum(g, losses, undefined);
  return reduction === 'sum' ? total : g.float(Fn.divide, total, ops.sum(g, factors, undefined));
}

export const lossOperators: Operators = {
  NegativeLogLikelihoodLoss: operator({
    inputs: 2,
    attributes: lossAttributes,
    lower: likelihoodLoss,
  }),
  SoftmaxCrossEntropyLoss: operator({
    inputs: 2,
    attributes: lossAttributes,
    lower(g, [scores, ...rest], attributes) {
      const logs = logSoftmax(g, scores, 1);
      return [likelihoodLoss(g, [logs, ...rest], attributes), logs];
    },
  }),
};
