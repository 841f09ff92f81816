import * as ops from '../../ops/index.js';
import type { Edge } from '../graph/graph.js';
import type { Stepping } from '../run/stepping.js';
import type { Value } from '../run/values.js';
import { dtypeOf, innerType } from '../types.js';
import { sliceAxis } from './layout.js';
import {
  graph,
  number,
  numbers,
  type Operators,
  operator,
  type Result,
  required,
  typed,
} from './operator.js';

/** After no turn at all, only the file can tell the type and the shape of an output of a body. */
function noParts(g: Stepping, { declared }: Edge, axis: number): Result {
  const { elemType, shape: known } = declared?.type?.tensorType ?? {};
  const type = innerType(elemType) ?? 'float32';
  const shape = known?.dim?.map(({ value = 0 }) => Math.max(value, 0)) ?? [];
  shape.splice(known ? ops.axisIndex(axis, shape.length + 1) : 0, 0, 0);
  return typed(ops.fill(g, shape, dtypeOf(type), 0), type);
}

/** What a loop collected from one output of its body. */
function stacked(g: Stepping, parts: Value[], output: Edge, axis = 0): Result {
  if (parts.length === 0) return noParts(g, output, axis);
  return {
    ...ops.stack(g, parts, axis),
    type: parts[0].type,
    isSaturated: parts.some((part) => part.isSaturated),
  };
}

export const controlFlowOperators: Operators = {
  If: operator({
    attributes: { then_branch: graph, else_branch: graph },
    settings: [0],
    lower: (g, [condition], { then_branch, else_branch }) =>
      g.inline(g.number(condition) ? then_branch : else_branch),
    step: (g, [condition], { then_branch, else_branch }) =>
      g.call(g.number(condition) ? then_branch : else_branch, []),
  }),
  Loop: operator({
    inputs: 0,
    attributes: { body: graph },
    settings: [0],
    takesSaturated: true,
    *step(g, [count, condition, ...carried], { body }) {
      const turns = g.number(count, Infinity);
      const start = [condition ?? typed(g.operand(1, 'bool'), 'bool'), ...carried];
      const { state, collected } = yield* g.repeat(body, start, function* (turn, index, given) {
        if (index >= turns || !(yield* turn.fetch(given[0]))[0]) return undefined;
        return [typed(turn.integers([index], []), 'int64') as Value, ...given];
      });
      const outputs = body.outputs.slice(state.length);
      return [...state.slice(1), ...collected.map((parts, at) => stacked(g, parts, outputs[at]))];
    },
  }),
  'Scan@9': operator({
    attributes: {
      body: graph,
      num_scan_inputs: required(number),
      scan_input_axes: numbers,
      scan_input_directions: numbers,
      scan_output_axes: numbers,
      scan_output_directions: numbers,
    },
    *step(g, inputs, { body, num_scan_inputs, ...lists }) {
      ops.check(
        num_scan_inputs >= 1 && num_scan_inputs <= inputs.length,
        () => 'num_scan_inputs is out of range',
      );
      const sequences = inputs.slice(-num_scan_inputs);
      const axes = sequences.map(({ shape }, at) =>
        ops.axisIndex(lists.scan_input_axes?.[at] ?? 0, shape.length),
      );
      const turns = sequences[0].shape[axes[0]];
      ops.check(
        sequences.every(({ shape }, at) => shape[axes[at]] === turns),
        () => 'the scanned inputs differ in length',
      );
      const { state, collected } = yield* g.repeat(
        body,
        inputs.slice(0, -num_scan_inputs),
        function* (turn, index, given) {
          yield 0;
          if (index >= turns) return undefined;
          const items = turn.share(g, sequences).map((x, at) => {
            const item = sliceAxis(
              turn,
              x,
              axes[at],
              lists.scan_input_directions?.[at] ? turns - 1 - index : index,
              1,
            );
            return typed(
              ops.reshaped(
                item,
                x.shape.filter((_, axis) => axis !== axes[at]),
              ),
              x.type,
            ) as Value;
          });
          return [...given, ...items];
        },
      );
      const ordered = collected.map((parts, at) =>
        lists.scan_output_directions?.[at] ? parts.reverse() : parts,
      );
      return [
        ...state,
        ...ordered.map((parts, at) =>
          stacked(g, parts, body.outputs[state.length + at], lists.scan_output_axes?.[at]),
        ),
      ];
    },
  }),
};
