// RNN, GRU and LSTM. One product takes the inputs of all steps, and the steps of a small layer then
// run in one op. Any other layer is unrolled.

import { RecurrentCell } from '../../generated/params.js';
import type { Operand } from '../../ops/index.js';
import * as ops from '../../ops/index.js';
import type { Lowering } from '../run/lowering.js';
import { activations } from './activations.js';
import { sliceAxis } from './layout.js';
import {
  type Attributes,
  type Inputs,
  mapped,
  number,
  numbers,
  type Operators,
  oneOf,
  operator,
  refuse,
  texts,
} from './operator.js';

type ActivationName = keyof typeof activations;

/** onnxruntime takes the names in any case. */
const activationNamed = (name: string) =>
  (Object.keys(activations).find((known) => known.toLowerCase() === name.toLowerCase()) ??
    refuse(name)) as ActivationName;

const sharedAttributes = {
  activations: mapped(texts, (names) => names?.map(activationNamed)),
  activation_alpha: numbers,
  activation_beta: numbers,
  clip: number,
  direction: oneOf('forward', 'reverse', 'bidirectional'),
  hidden_size: number,
  layout: oneOf(0, 1),
};

type Shared = Attributes<typeof sharedAttributes>;
type Activate = (x: Operand) => Operand;

/** What one direction's steps use. */
interface Direction {
  readonly index: number;
  readonly activate: Activate[];
  /** Clips what a gate's activation takes. */
  readonly clipped: Activate;
  /** [hidden, gates * hidden] */
  readonly recurrence: Operand;
  readonly recurrenceBias: Operand | undefined;
}

/** Takes the input's share of the gates, with its bias, and gives the next state, hidden part first. */
type Step = (gates: Operand, state: Operand[]) => Operand[];

/** An alpha or a beta goes to the next activation that has one. */
function activationsOf(
  g: Lowering,
  names: ActivationName[],
  { activation_alpha, activation_beta }: Shared,
) {
  const [alphas, betas] = [[...(activation_alpha ?? [])], [...(activation_beta ?? [])]];
  return names.map((name): Activate => {
    const [activate, ...defaults] = activations[name];
    const [alpha, beta] = defaults.map((fallback, at) => [alphas, betas][at].shift() ?? fallback);
    return (x) => activate(g, x, alpha, beta);
  });
}

const weights = {
  inputs: [1, 2],
  prepare: (g: Lowering, [, forInput, forState]: Inputs) =>
    [forInput, forState].flatMap((matrices) =>
      ops.unstack(g, ops.transpose(g, matrices, [0, 2, 1]), 0),
    ),
};

interface Kind {
  readonly gateCount: number;
  readonly stateCount: number;
  readonly activations: ActivationName[];
  /** Undefined if the node has what the op for whole sequences lacks. */
  readonly cell: RecurrentCell | undefined;
  stepOf(way: Direction): Step;
}

/** A step with more multiplications gains more from the matrix kernels and from threads. */
const mostProductsInOneOp = 2 ** 19;

function recur(g: Lowering, inputs: Inputs, attributes: Shared, kind: Kind): Operand[] {
  const [input, , forState, biases, lengths, ...starts] = inputs;
  const swapped = (x: Operand) => (attributes.layout ? ops.transpose(g, x, [1, 0, 2]) : x);
  ops.checkRank('X', input, 3);
  const x = swapped(input);
  const [[steps, batch], hidden] = [x.shape, forState.shape[2]];
  const directions = attributes.direction === 'bidirectional' ? 2 : 1;
  ops.checkShape('R', forState, [directions, kind.gateCount * hidden, hidden]);
  const names = attributes.activations ?? [...kind.activations, ...kind.activations];
  const count = kind.activations.length;
  ops.check(names.length >= directions * count, () => `it needs ${directions * count} activations`);
  const [activate, matrices] = [activationsOf(g, names, attributes), g.weights()];
  const { clip } = attributes;
  const isUsual =
    !lengths &&
    clip === undefined &&
    names.every((name, at) => name === kind.activations[at % count]);
  const isSmall = batch * ops.sizeOf(forState.shape.slice(1)) <= mostProductsInOneOp;
  const cell = isUsual && isSmall ? kind.cell : undefined;
  const results = g.table(directions, (direction) => {
    const own = (y: Operand) => ops.unstack(g, y, 0)[direction];
    const [bias, recurrenceBias] = biases ? ops.split(g, own(biases), 0, 2) : [];
    const recurrence = matrices[directions + direction];
    const shares = g.add(ops.matMul(g, x, matrices[direction]), bias);
    const isReversed = direction === 1 || attributes.direction === 'reverse';
    let state = g.table(kind.stateCount, (at) =>
      starts[at] ? own(swapped(starts[at])) : ops.fill(g, [batch, hidden], 'float32', 0),
    );
    if (cell !== undefined) {
      const operands = {
        shares,
        weights: recurrence,
        bias: recurrenceBias ?? ops.fill(g, [kind.gateCount * hidden], 'float32', 0),
        state: ops.stack(g, state, 0),
      };
      const [all, last] = ops.recurrence(g, cell, operands, isReversed);
      return [all, ...ops.unstack(g, last, 0)];
    }
    const step = kind.stepOf({
      index: direction,
      activate: activate.slice(direction * count),
      clipped: (y) => (clip === undefined ? y : ops.clamp(g, y, -clip, clip)),
      recurrence,
      recurrenceBias,
    });
    const gates = ops.unstack(g, shares, 0);
    const outputs: Operand[] = [];
    for (let done = 0; done < steps; done++) {
      const time = isReversed ? steps - 1 - done : done;
      const next = step(gates[time], state);
      const isActive = lengths && g.less(time, ops.reshaped(lengths, [batch, 1]));
      outputs[time] = isActive ? g.where(isActive, next[0], 0) : next[0];
      state = isActive ? state.map((old, at) => g.where(isActive, next[at], old)) : next;
    }
    return [
      steps > 0 ? ops.stack(g, outputs, 0) : ops.fill(g, [0, batch, hidden], 'float32', 0),
      ...state,
    ];
  });
  const joined = (at: number, axis: number) =>
    ops.stack(
      g,
      results.map((result) => result[at]),
      axis,
    );
  const all = attributes.layout ? ops.transpose(g, joined(0, 1), [2, 0, 1, 3]) : joined(0, 1);
  return [all, ...g.table(kind.stateCount, (at) => swapped(joined(at + 1, 0)))];
}

const recurrent = (
  g: Lowering,
  hidden: Operand,
  { recurrence, recurrenceBias }: Pick<Direction, 'recurrence' | 'recurrenceBias'>,
) => g.add(ops.matMul(g, hidden, recurrence), recurrenceBias);

function gruStep(g: Lowering, way: Direction, resetsAfter: boolean): Step {
  const [gate, candidate] = way.activate;
  const size = way.recurrence.shape[0];
  const columns = (x: Operand, first: number, count: number) =>
    sliceAxis(g, x, x.shape.length - 1, first * size, count * size);
  const part = (first: number, count: number) => ({
    recurrence: columns(way.recurrence, first, count),
    recurrenceBias: way.recurrenceBias && columns(way.recurrenceBias, first, count),
  });
  const [forGates, forCandidate] = resetsAfter ? [way, way] : [part(0, 2), part(2, 1)];
  return (inputs, [hidden]) => {
    const sums = recurrent(g, hidden, forGates);
    const [update, reset] = [0, 1].map((at) =>
      gate(way.clipped(g.add(columns(inputs, at, 1), columns(sums, at, 1)))),
    );
    const kept = resetsAfter
      ? g.multiply(reset, columns(sums, 2, 1))
      : recurrent(g, g.multiply(reset, hidden), forCandidate);
    const proposed = candidate(way.clipped(g.add(columns(inputs, 2, 1), kept)));
    return [g.add(g.multiply(g.subtract(1, update), proposed), g.multiply(update, hidden))];
  };
}

function lstmStep(
  g: Lowering,
  way: Direction,
  peepholes: Operand | undefined,
  isCoupled: boolean,
): Step {
  const [gate, candidate, output] = way.activate;
  const peeps = peepholes && ops.split(g, ops.unstack(g, peepholes, 0)[way.index], 0, 3);
  return (inputs, [hidden, memory]) => {
    // The gates are in the order input, output, forget, and then the candidate.
    const sums = ops.split(g, g.add(recurrent(g, hidden, way), inputs), 1, 4);
    const opened = (at: number, seen: Operand) =>
      gate(way.clipped(g.add(sums[at], peeps && g.multiply(peeps[at], seen))));
    const input = opened(0, memory);
    const kept = g.multiply(isCoupled ? g.subtract(1, input) : opened(2, memory), memory);
    const next = g.add(kept, g.multiply(input, candidate(way.clipped(sums[3]))));
    return [g.multiply(opened(1, next), output(next)), next];
  };
}

export const recurrentOperators: Operators = {
  RNN: operator({
    inputs: 3,
    attributes: sharedAttributes,
    weights,
    lower: (g, inputs, attributes) =>
      recur(g, inputs, attributes, {
        gateCount: 1,
        stateCount: 1,
        activations: ['Tanh'],
        cell: RecurrentCell.plain,
        stepOf:
          (way) =>
          (sums, [hidden]) => [
            way.activate[0](way.clipped(g.add(recurrent(g, hidden, way), sums))),
          ],
      }),
  }),
  GRU: operator({
    inputs: 3,
    attributes: { ...sharedAttributes, linear_before_reset: 0 },
    weights,
    lower: (g, inputs, attributes) =>
      recur(g, inputs, attributes, {
        gateCount: 3,
        stateCount: 1,
        activations: ['Sigmoid', 'Tanh'],
        cell: attributes.linear_before_reset ? RecurrentCell.gruResetAfter : RecurrentCell.gru,
        stepOf: (way) => gruStep(g, way, attributes.linear_before_reset !== 0),
      }),
  }),
  LSTM: operator({
    inputs: 3,
    attributes: { ...sharedAttributes, input_forget: 0 },
    weights,
    lower: (g, inputs, attributes) =>
      recur(g, inputs, attributes, {
        gateCount: 4,
        stateCount: 2,
        activations: ['Sigmoid', 'Tanh', 'Tanh'],
        cell: inputs[7] || attributes.input_forget ? undefined : RecurrentCell.lstm,
        stepOf: (way) => lstmStep(g, way, inputs[7], attributes.input_forget !== 0),
      }),
  }),
};
