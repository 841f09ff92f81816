// Each norm is written in the separate ops that the planner fuses into one step.
import { Fn } from '../../generated/ops.js';
import type { Axes, Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import { floatBits } from '../../runtime/bits.js';
import type { Lowering } from '../run/lowering.js';
import { allAxes, sliceAxis } from './layout.js';
import { ignored, number, numbers, type Operators, oneOf, operator, required } from './operator.js';
import { keeping } from './reductions.js';

/** Shapes a value for each channel so that it broadcasts to [batch, channels, spatial...]. */
const perChannel = (values: Operand, rank: number) =>
  ops.reshaped(values, [ops.sizeOf(values.shape), ...Array(Math.max(0, rank - 2)).fill(1)]);

function moments(g: Lowering, x: Operand, axes: Axes) {
  const mean = keeping(g, ops.mean, x, axes);
  return { mean, variance: keeping(g, ops.mean, g.float(Fn.squaredDifference, x, mean), axes) };
}

interface RowNorm {
  axis: number;
  epsilon: number;
  /** Otherwise it is an RMS norm. */
  centers: boolean;
}

/** Normalises over all axes from `axis` on. Gives the result, the mean, and one over the deviation. */
export function rowNorm(
  g: Lowering,
  x: Operand,
  gain: Operand,
  offset: Operand | undefined,
  { axis, epsilon, centers }: RowNorm,
) {
  const axes = allAxes(x).slice(ops.axisIndex(axis, x.shape.length));
  const mean = centers ? keeping(g, ops.mean, x, axes) : undefined;
  const centered = mean ? g.subtract(x, mean) : x;
  const variance = keeping(g, ops.mean, g.float(Fn.square, centered), axes);
  const inverse = g.float(
    Fn.rsqrt,
    ops.apply(g, Fn.shift, [variance], 'float32', [floatBits(epsilon)]),
  );
  const scaled = g.multiply(g.multiply(centered, inverse), gain);
  return [g.add(scaled, offset), mean, inverse];
}

/** The gain and the offset have a value for each channel or, in opset 18, for each group. */
function groupNorm(
  g: Lowering,
  x: Operand,
  gain: Operand,
  offset: Operand,
  groups: number,
  epsilon: number,
) {
  const [batch, channels, ...spatial] = x.shape;
  ops.checkCount('the number of channels in a group', channels / groups);
  const grouped = ops.reshaped(x, [batch, groups, channels / groups, ...spatial]);
  const spread = (values: Operand) =>
    ops.reshaped(values, [groups, ops.sizeOf(values.shape) / groups, ...spatial.map(() => 1)]);
  const statistics = {
    ...moments(g, grouped, allAxes(grouped).slice(2)),
    scale: spread(gain),
    offset: spread(offset),
  };
  return ops.reshaped(ops.batchNorm(g, grouped, statistics, epsilon), x.shape);
}

const rowNormAttributes = { axis: -1, epsilon: 1e-5, stash_type: ignored };

const rmsNorm = operator({
  inputs: 2,
  attributes: rowNormAttributes,
  lower(g, [x, gain], { axis, epsilon }) {
    const [y, , inverse] = rowNorm(g, x, gain, undefined, { axis, epsilon, centers: false });
    return [y, inverse];
  },
});

export const normOperators: Operators = {
  BatchNormalization: operator({
    inputs: 5,
    attributes: { epsilon: 1e-5, momentum: 0.9, spatial: oneOf(1), training_mode: 0 },
    lacks: { outputs: [3, 4] },
    lower(g, [x, ...parameters], { epsilon, momentum, training_mode }) {
      const [scale, offset, mean, variance] = parameters.map((values) =>
        perChannel(values, x.shape.length),
      );
      if (!training_mode) return ops.batchNorm(g, x, { scale, offset, mean, variance }, epsilon);
      const batch = moments(
        g,
        x,
        allAxes(x).filter((axis) => axis !== 1),
      );
      const running = (old: Operand, latest: Operand) =>
        g.add(g.multiply(old, momentum), g.multiply(ops.reshaped(latest, old.shape), 1 - momentum));
      const y = ops.batchNorm(g, x, { ...batch, scale, offset }, epsilon);
      return [y, running(parameters[2], batch.mean), running(parameters[3], batch.variance)];
    },
  }),
  InstanceNormalization: operator({
    inputs: 3,
    attributes: { epsilon: 1e-5 },
    lower: (g, [x, gain, offset], { epsilon }) =>
      groupNorm(g, x, gain, offset, x.shape[1], epsilon),
  }),
  GroupNormalization: operator({
    inputs: 3,
    attributes: { epsilon: 1e-5, num_groups: required(number), stash_type: ignored },
    lower: (g, [x, gain, offset], { epsilon, num_groups }) =>
      groupNorm(g, x, gain, offset, num_groups, epsilon),
  }),
  LayerNormalization: operator({
    inputs: 2,
    attributes: rowNormAttributes,
    lower: (g, [x, gain, offset], { axis, epsilon }) =>
      rowNorm(g, x, gain, offset, { axis, epsilon, centers: true }),
  }),
  RMSNormalization: rmsNorm,
  // onnxruntime's own name for it, which its optimiser writes into the standard domain.
  SimplifiedLayerNormalization: rmsNorm,
  MeanVarianceNormalization: operator({
    attributes: { axes: numbers },
    lower(g, [x], { axes = [0, 2, 3] }) {
      const { mean, variance } = moments(g, x, axes);
      return g.float(Fn.divide, g.subtract(x, mean), g.add(g.float(Fn.sqrt, variance), 1e-9));
    },
  }),
  LpNormalization: operator({
    attributes: { axis: -1, p: oneOf(2, 1) },
    lower(g, [x], { axis, p }) {
      const total = keeping(g, ops.sum, g.float(p === 1 ? Fn.abs : Fn.square, x), axis);
      const norm = p === 1 ? total : g.float(Fn.sqrt, total);
      return g.where(g.equal(norm, 0), 0, g.float(Fn.divide, x, norm));
    },
  }),
  LRN: operator({
    attributes: { alpha: 1e-4, beta: 0.75, bias: 1, size: required(number) },
    lower(g, [x], { alpha, beta, bias, size }) {
      const [batch, channels, ...spatial] = x.shape;
      ops.checkCount('size', size, 1);
      const squares = ops.reshaped(g.float(Fn.square, x), [batch, channels, ops.sizeOf(spatial)]);
      const padded = ops.pad(g, squares, [
        [0, 0],
        [Math.floor((size - 1) / 2), Math.ceil((size - 1) / 2)],
        [0, 0],
      ]);
      const nearby = g
        .table(size, (at) => sliceAxis(g, padded, 1, at, channels))
        .reduce((a, b) => g.add(a, b));
      const norm = g.float(Fn.multiplyAdd, ops.reshaped(nearby, x.shape), alpha / size, bias);
      return g.multiply(x, g.float(Fn.pow, norm, -beta));
    },
  }),
};
