// Divides a graph into the pieces that a run goes through in turn.
import { partition } from '../../graph/partition.js';
import { type Edge, edgesRead, type Graph, isEdge, type Node } from './graph.js';

export interface Segment {
  /** Whether it is one node that can be in no program. */
  readonly isDynamic: boolean;
  readonly nodes: readonly Node[];
  /** What it starts from, apart from constants. */
  readonly given: readonly Edge[];
  /** Those of the given edges whose values, and not only their shapes, decide its program. */
  readonly settings: ReadonlySet<Edge>;
  readonly results: readonly Edge[];
  /** The given edges that nothing needs after it. */
  lastUses: readonly Edge[];
}

const varies = (edge: Edge) => edge.constant === undefined;

/** A graph's own inputs, and then what it reads of the graphs around it. */
export const givenEdges = (graph: Graph) => [...graph.inputs, ...graph.captured];

/** A subgraph can join the program around it, unless it has a cut of its own. */
function isDynamic({ operator, subgraphs }: Node): boolean {
  const isWhole = (graph: Graph) => segmentsOf(graph).every((part, at) => !part.isDynamic && !at);
  return operator.lower === undefined || !subgraphs.every(isWhole);
}

export function settingsOf(node: Node): Edge[] {
  const own = (node.operator.settings ?? []).map((place) => node.inputs[place]).filter(isEdge);
  if (node.subgraphs.length === 0 || isDynamic(node)) return own;
  return [
    ...own,
    ...node.subgraphs
      .flatMap((graph) => segmentsOf(graph))
      .flatMap(({ settings }) => [...settings]),
  ];
}

function divide(graph: Graph, outputs: readonly Edge[]): Segment[] {
  const producerOf = (edge: Edge) => edge.producer as Node;
  const { parts } = partition<Edge>(
    {
      inputsOf: (edge) => edgesRead(producerOf(edge)),
      settingsOf: (edge) => settingsOf(producerOf(edge)),
      isConstant: (edge) => !varies(edge),
      isDynamic: (edge) => isDynamic(producerOf(edge)),
      readsOnlyShape: (edge) => producerOf(edge).operator.readsOnlyShape === true,
    },
    givenEdges(graph),
    outputs,
  );
  const segments = parts.flatMap(({ isStatic, nodes: edges, given, settings, results }) => {
    const nodes = [...new Set(edges.map(producerOf))];
    if (isStatic) return [segment(false, nodes, given, settings, results)];
    return nodes.map((node) => {
      const made = edges.filter(({ producer }) => producer === node);
      return segment(isDynamic(node), [node], edgesRead(node), settingsOf(node), made);
    });
  });
  const needed = new Set(outputs);
  for (const part of [...segments].reverse()) {
    part.lastUses = part.given.filter((edge) => !needed.has(edge));
    for (const edge of part.given) needed.add(edge);
  }
  return segments;
}

export function segment(
  isDynamic: boolean,
  nodes: readonly Node[],
  read: readonly Edge[],
  settings: readonly Edge[],
  results: readonly Edge[],
): Segment {
  const given = [...new Set(read)].filter(varies);
  return {
    isDynamic,
    nodes,
    given,
    settings: new Set(settings.filter(varies)),
    results,
    lastUses: [],
  };
}

/** By the list of outputs, which is the graph's own unless a run asks for fewer. */
const divisions = new WeakMap<readonly Edge[], Segment[]>();

/** Call it only once the constants have been folded. */
export function segmentsOf(graph: Graph, outputs = graph.outputs): Segment[] {
  const segments = divisions.get(outputs) ?? divide(graph, outputs);
  divisions.set(outputs, segments);
  return segments;
}
