import * as ops from '../../ops/index.js';
import type { Stepping } from '../run/stepping.js';
import type { Value } from '../run/values.js';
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

/** What a loop collected. After no turn at all its shape is unknown, and it is an empty vector. */
function stacked(g: Stepping, parts: Value[], axis = 0): Result {
  if (parts.length === 0) return ops.fill(g, [0], 'float32', 0);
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
      return [...state.slice(1), ...collected.map((parts) => stacked(g, parts))];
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
        ...ordered.map((parts, at) => stacked(g, parts, lists.scan_output_axes?.[at])),
      ];
    },
  }),
};
