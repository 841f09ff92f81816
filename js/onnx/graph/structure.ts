// Describes a segment without its names, so that the layers of a model can share their programs.
import type { Constant } from '../run/values.js';
import { type Edge, edgesRead, type Node } from './graph.js';
import type { Segment } from './segments.js';

const numbers = new WeakMap<object, number>();
let count = 0;

function identityOf(thing: object): string {
  if (!numbers.has(thing)) numbers.set(thing, count++);
  return `#${numbers.get(thing)}`;
}

/** Unlike JSON, it tells -0 from 0, and NaN from the infinities. */
const numberText = (value: number) => (Object.is(value, -0) ? '-0' : `${value}`);

function constantText(constant: Constant): string {
  const { type, shape, isSaturated, hasFourBits, host } = constant;
  if (host === undefined) return identityOf(constant);
  return `${[type, isSaturated, hasFourBits]}[${shape}](${Array.from(host, numberText)})`;
}

const isPrimitive = (value: unknown) => Object(value) !== value;

/** What it cannot look into, such as a subgraph, is equal only to itself. */
function attributeText(value: unknown): string {
  if (typeof value === 'number') return numberText(value);
  if (isPrimitive(value)) return `${JSON.stringify(value)}`;
  if (Array.isArray(value)) return `[${value.map(attributeText)}]`;
  const thing = value as object;
  const isFlat = thing.constructor === Object && Object.values(thing).every(isPrimitive);
  return isFlat ? attributeText(Object.entries(thing)) : identityOf(thing);
}

/** Two segments with the same text compute the same results from the same given tensors. */
export function structureOf({ nodes, given, settings, results }: Segment): string {
  const places = new Map<Edge, number>();
  const edgeText = (edge: Edge | undefined) => {
    if (edge === undefined) return '';
    if (edge.constant) return constantText(edge.constant);
    if (!places.has(edge)) places.set(edge, places.size);
    return `${settings.has(edge) ? '=' : '$'}${places.get(edge)}`;
  };
  const nodeText = (node: Node) => [
    identityOf(node.subgraphs.length > 0 ? node : node.operator),
    Object.values(node.attributes).map(attributeText),
    node.weights?.map(identityOf),
    (node.subgraphs.length > 0 ? edgesRead(node) : node.inputs).map(edgeText),
    node.outputs.map(edgeText),
  ];
  return JSON.stringify([given.map(edgeText), nodes.map(nodeText), results.map(edgeText)]);
}
