// Does at load all the work that depends on constants alone, and lets go of the file.
import { type Operand, sizeOf } from '../../ops/index.js';
import type { Runtime } from '../../runtime/runtime.js';
import { Lowering } from '../run/lowering.js';
import { type Constant, releaseAll, type Value } from '../run/values.js';
import { dtypeOf, type ElementType } from '../types.js';
import { type Edge, type Graph, inNode, type Node } from './graph.js';

/** A result that is larger than both of these is left to the programs that need it. */
const mostFolded = { size: 1 << 14, timesItsInputs: 2 };
/** A constant up to this size also stays in JavaScript, where lowerings read it. */
const mostHostSize = 64;

const totalSize = (tensors: readonly ({ shape: number[] } | undefined)[]) =>
  tensors.reduce((sum, tensor) => sum + (tensor ? sizeOf(tensor.shape) : 0), 0);

/** A node whose weights have been laid out, which a like node then shares, as in a merged decoder. */
interface Prepared extends Pick<Node, 'operator' | 'weights'> {
  readonly attributes: string;
  readonly edges: Node['inputs'];
}

const mostLayouts = 8;

const isAlike = (a: Prepared, b: Prepared) =>
  a.operator === b.operator &&
  a.attributes === b.attributes &&
  a.edges.length === b.edges.length &&
  a.edges.every((edge, at) => edge === b.edges[at]);

class Folder {
  /** Every result, whether or not it is still needed. */
  readonly results = new Set<Constant>();
  /** By the first of their weights. */
  private readonly prepared = new Map<Edge, Prepared[]>();

  constructor(private readonly runtime: Runtime) {}

  fold(graph: Graph): void {
    graph.nodes = graph.nodes.filter((node) => {
      for (const subgraph of node.subgraphs) this.fold(subgraph);
      if (this.foldNode(node)) return false;
      this.prepareWeights(node);
      return true;
    });
  }

  private foldNode(node: Node): boolean {
    const { operator, inputs, outputs, subgraphs } = node;
    if (!operator.lower || subgraphs.length > 0) return false;
    if (inputs.some((edge) => edge && !edge.constant)) return false;
    const g = new Lowering(this.runtime);
    try {
      const results = g.lower(node);
      const given = totalSize(inputs.map((edge) => edge?.constant));
      if (totalSize(results) > Math.max(mostFolded.size, mostFolded.timesItsInputs * given))
        return false;
      if (g.checks.some(({ count }) => g.read(count)[0] !== 0)) return false;
      const constants = results.map((result) => result && this.keep(g, result));
      for (const [index, edge] of outputs.entries()) {
        if (edge) Object.assign(edge, { producer: undefined, constant: constants[index] });
      }
      return true;
    } catch {
      // The node may be in a branch that is never taken. If not, the run reports it.
      return false;
    } finally {
      g.dispose();
    }
  }

  private prepareWeights(node: Node): void {
    const { operator, inputs, attributes } = node;
    const places = operator.weights?.inputs.filter((place) => inputs[place]) ?? [];
    if (places.length === 0 || !places.every((place) => inputs[place]?.constant)) return;
    const g = new Lowering(this.runtime);
    try {
      const given = inputs.map((edge) => edge?.constant && g.valueAt(edge)) as Value[];
      const earlier = this.prepared.get(inputs[places[0]] as Edge) ?? [];
      const own: Prepared = {
        operator,
        attributes: JSON.stringify(attributes),
        edges: places.map((at) => inputs[at]),
      };
      node.weights =
        earlier.find((other) => isAlike(other, own))?.weights ??
        operator.weights
          ?.prepare(g, given, attributes as never)
          .map((weight) => this.keep(g, weight));
      if (earlier.length < mostLayouts)
        this.prepared.set(inputs[places[0]] as Edge, [
          ...earlier,
          { ...own, weights: node.weights },
        ]);
      for (const place of places) {
        const { shape, type } = given[place];
        inputs[place] = { name: '', constant: { id: 0, shape, type } };
      }
    } catch (error) {
      throw inNode(node, error);
    } finally {
      g.dispose();
    }
  }

  private keep(g: Lowering, value: Operand & Partial<Value>): Constant {
    const { shape, type = value.dtype as ElementType, isSaturated } = value;
    const constant: Constant = { id: this.runtime.retain(g.idOf(value)), shape, type, isSaturated };
    this.results.add(constant);
    this.runtime.compute(constant.id);
    if (sizeOf(shape) <= mostHostSize) constant.host = g.read(value).slice();
    return constant;
  }
}

/** Adds each constant that a run may read. */
function collectConstants(graph: Graph, found: Set<Constant>): void {
  const add = (constant?: Constant) => constant && found.add(constant);
  for (const edge of graph.outputs) add(edge.constant);
  for (const { inputs, weights, subgraphs } of graph.nodes) {
    for (const edge of inputs) add(edge?.constant);
    weights?.forEach(add);
    for (const subgraph of subgraphs) collectConstants(subgraph, found);
  }
}

function upload(runtime: Runtime, constant: Constant): void {
  const { id, shape, type, stored, host } = constant;
  const size = sizeOf(shape);
  constant.stored = undefined;
  if (stored && size > mostHostSize && type === 'float32' && stored.bytes.length === 4 * size) {
    // Weights are seldom aligned in a file, so a view of them as floats would take a copy.
    constant.id = runtime.create(stored.bytes, 4 * size, 'uint8');
    return;
  }
  const values = stored?.decode().values ?? host;
  if (id !== 0 || values === undefined) return;
  constant.id = runtime.create(values, size, dtypeOf(type));
  constant.host = size <= mostHostSize ? Array.from(values) : undefined;
}

/** A subgraph's list would otherwise hold the constants that no node reads any more. */
function forgetCapturedConstants({ nodes }: Graph): void {
  for (const subgraph of nodes.flatMap(({ subgraphs }) => subgraphs)) {
    subgraph.captured = subgraph.captured.filter(({ constant }) => constant === undefined);
    forgetCapturedConstants(subgraph);
  }
}

/** Returns the constants, which are then all in the heap, and which the caller must release. */
export function foldConstants(runtime: Runtime, graph: Graph): Set<Constant> {
  const folder = new Folder(runtime);
  const constants = new Set<Constant>();
  try {
    folder.fold(graph);
    forgetCapturedConstants(graph);
    collectConstants(graph, constants);
    releaseAll(
      runtime,
      [...folder.results].filter((result) => !constants.has(result)),
    );
    folder.results.clear();
    for (const constant of constants) upload(runtime, constant);
    return constants;
  } catch (error) {
    releaseAll(runtime, new Set([...folder.results, ...constants]));
    throw error;
  }
}
