// Describes a GraphModel's graph to js/graph, which divides it.
import { type Graph, partition } from '../graph/partition.js';
import { type GraphExecutor, type GraphNode, parseName } from './graph.js';

/** A part in the executor's terms. */
export interface NamedPart {
  /** Tells it from the parts of other splits. */
  readonly key: string;
  readonly isStatic: boolean;
  /** Its nodes, and the constants, which the executor visits again at each iteration of a loop. */
  readonly names: Set<string>;
  readonly given: readonly GraphNode[];
  readonly givenNames: readonly string[];
  readonly settings: readonly string[];
  readonly results: Set<string>;
}

export interface Split {
  readonly parts: readonly NamedPart[];
  readonly lastCut: GraphNode | undefined;
}

/** Each further part would cost a recording for each set of shapes. */
const mostParts = 8;

const isControl = ({ category }: GraphNode) => category === 'control';

const isDynamic = ({ op, category }: GraphNode) =>
  ['dynamic', 'string', 'sparse', 'ragged'].includes(category) ||
  /^(Unique|Random|TruncatedNormal|Multinomial)/.test(op);

/** The inputs that the executor reads, such as the size of a slice. */
const settingsOf = ({ inputParams, inputs }: GraphNode): GraphNode[] =>
  Object.values(inputParams).flatMap(({ type, inputIndexStart: index }) => {
    if (index === undefined || type.startsWith('tensor')) return [];
    return inputs[index < 0 ? inputs.length + index : index] ?? [];
  });

/** Of the control ops, these give ordinary tensors. The others may give the handle of a list. */
const readsList = /^Tensor(List|Array)(Stack|Gather|Concat|Read|GetItem|Size|Length)/;

/** The nodes within loops, and those that may give a list's handle. Neither can outlast its part. */
function boundNodes(nodes: readonly GraphNode[]): Set<GraphNode> {
  const depths = new Map<GraphNode, number>();
  const bound = new Set<GraphNode>();
  // A second pass reaches the nodes that were listed before the Merge that feeds them.
  for (let before = -1; before !== bound.size; ) {
    before = bound.size;
    for (const node of nodes) {
      const { op, category, inputs } = node;
      const outer = Math.max(0, ...inputs.map((input) => depths.get(input) ?? 0));
      const depth = outer + Number(op === 'Enter') - Number(op === 'Exit');
      depths.set(node, depth);
      const passesOn = category === 'graph' && inputs.some((input) => bound.has(input));
      if (depth > 0 || passesOn || (isControl(node) && !readsList.test(op))) bound.add(node);
    }
  }
  return bound;
}

/**
 * Returns null if an input is missing. With `replaysControlFlow`, loops and branches may be in the
 * first part, which suits those that depend only on shapes.
 */
export function splitGraph(
  { graph, weightMap }: GraphExecutor,
  inputNames: readonly string[],
  outputNames: readonly string[],
  replaysControlFlow: boolean,
): Split | null {
  const nodeOf = (name: string) => graph.nodes[parseName(name)[0]];
  const description: Graph<GraphNode> = {
    inputsOf: ({ inputs }) => inputs,
    settingsOf,
    isConstant: ({ name }) => weightMap[name] != null,
    isDynamic: (node) => isDynamic(node) || (!replaysControlFlow && isControl(node)),
    readsOnlyShape: ({ op }) => /^(Shape|ShapeN|Size|Rank)$/.test(op),
    controlFlow: { isControl, boundNodes },
  };
  const [inputs, outputs] = [inputNames.map(nodeOf), outputNames.map(nodeOf)];
  const { parts, lastCut } = partition(description, inputs, outputs, mostParts);
  const lacksInput = parts.some(({ nodes }) => nodes.some((node) => node.inputs.length === 0));
  if (outputs.length === 0 || lacksInput) return null;
  const namesOf = (nodes: readonly GraphNode[]) => nodes.map(({ name }) => name);
  const namedParts = parts.map(({ isStatic, nodes, given, settings, results }) => ({
    key: JSON.stringify([inputNames, outputNames]),
    isStatic,
    names: new Set(namesOf([...nodes, ...given.filter(({ op }) => op === 'Const')])),
    given,
    givenNames: namesOf(given),
    settings: namesOf(settings),
    results: new Set(namesOf(results)),
  }));
  return { parts: namedParts, lastCut };
}
