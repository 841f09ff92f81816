// A model once it has been read: names resolved, functions inlined and attributes parsed.
import type { ValueInfoProto } from '../file/protobuf.js';
import type { Operator } from '../operators/operator.js';
import type { Constant } from '../run/values.js';

/** A named tensor. It is a constant, the output of a node, or else an input of a graph. */
export interface Edge {
  readonly name: string;
  producer?: Node;
  constant?: Constant;
  /** What the file says of it, if it is an output of a graph. */
  declared?: ValueInfoProto;
}

export interface Node {
  /** Names the node in errors. */
  readonly label: string;
  /** With its domain, unless that is the standard one. A node that we make has none. */
  readonly opType?: string;
  readonly operator: Operator;
  readonly attributes: Record<string, unknown>;
  /** One that the file leaves out is undefined. */
  readonly inputs: (Edge | undefined)[];
  readonly outputs: readonly (Edge | undefined)[];
  readonly subgraphs: readonly Graph[];
  /** What the operator's `weights.prepare` gave, if that could be done at load. */
  weights?: readonly Constant[];
}

export interface Graph {
  readonly inputs: readonly Edge[];
  readonly outputs: readonly Edge[];
  /** Each comes after those that it reads. */
  nodes: readonly Node[];
  /** The edges of enclosing graphs that it reads, apart from constants. */
  captured: readonly Edge[];
}

export const isEdge = (edge: Edge | undefined): edge is Edge => edge !== undefined;

/** All that a node reads, by itself or in its subgraphs. */
export function edgesRead({ inputs, subgraphs }: Node): Edge[] {
  const own = inputs.filter(isEdge);
  return subgraphs.length === 0 ? own : [...own, ...subgraphs.flatMap(({ captured }) => captured)];
}

/** The same error, with the name of the node where it happened. */
export function inNode(node: Pick<Node, 'label'>, error: unknown): Error {
  return new Error(`${node.label}: ${(error as Error).message}`);
}
