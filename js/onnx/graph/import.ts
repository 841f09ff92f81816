// Turns the messages of a file into a graph, or refuses the file with all that it lacks.
import type {
  AttributeProto,
  FunctionProto,
  GraphProto,
  ModelProto,
  NodeProto,
  OperatorSetIdProto,
  TensorProto,
} from '../file/protobuf.js';
import { storedTensor } from '../file/tensors.js';
import { limits } from '../limits.js';
import { type AttributeReader, number, type Operator } from '../operators/operator.js';
import { findOperator, opsets } from '../operators/table.js';
import type { Constant } from '../run/values.js';
import { typeName } from '../types.js';
import { type Edge, edgesRead, type Graph, inNode, isEdge, type Node } from './graph.js';
import { readSignature, type Signature } from './signature.js';

/** Where the nodes of a graph, or of one call of a function, are being read. */
interface Scope {
  readonly edges: Map<string, Edge | undefined>;
  readonly outer?: Scope;
  readonly versions: ReadonlyMap<string, number>;
  /** The attributes of the call, for the nodes of a function that refer to them. */
  readonly bindings: ReadonlyMap<string, AttributeProto>;
  readonly depth: number;
}

const domainOf = (domain = '') => (domain === 'ai.onnx' ? '' : domain);

const versionsOf = (opsetImport: OperatorSetIdProto[] = []) =>
  new Map(opsetImport.map(({ domain, version }) => [domainOf(domain), version ?? 0]));

const functionKey = (domain?: string, name?: string, overload = '') =>
  `${domainOf(domain)} ${name} ${overload}`;

function resolve(scope: Scope, name = ''): Edge | undefined {
  if (name === '') return undefined;
  for (let at: Scope | undefined = scope; at; at = at.outer) {
    if (at.edges.has(name)) return at.edges.get(name);
  }
  throw new Error(`nothing in the model defines '${name}'`);
}

function resolveOutput(scope: Scope, name?: string): Edge {
  const edge = resolve(scope, name);
  if (edge === undefined) throw new Error('an output of a graph has no name');
  return edge;
}

function define(scope: Scope, name = '', constant?: Constant): Edge {
  if (scope.edges.has(name)) throw new Error(`the model defines '${name}' twice`);
  const edge = { name, producer: undefined, constant };
  scope.edges.set(name, edge);
  return edge;
}

/** Files are meant to list each node after those that it reads, but not all of them do. */
function inOrder(nodes: readonly Node[]): Node[] {
  const [unvisited, open, ordered] = [new Set(nodes), new Set<Node>(), [] as Node[]];
  const stack = [...nodes].reverse().map((node) => ({ node, isLeaving: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, isLeaving } = top;
    if (isLeaving) {
      open.delete(node);
      ordered.push(node);
    } else if (open.has(node)) {
      throw new Error(`the graph has a cycle, through ${node.label}`);
    } else if (unvisited.delete(node)) {
      open.add(node);
      stack.push({ node, isLeaving: true });
      for (const { producer } of edgesRead(node)) {
        if (producer) stack.push({ node: producer, isLeaving: false });
      }
    }
  }
  return ordered;
}

class Importer {
  readonly lacking = new Set<string>();
  private readonly functions: Map<string, FunctionProto>;
  private nodeCount = 0;

  constructor(functions: FunctionProto[] = []) {
    this.functions = new Map(functions.map((f) => [functionKey(f.domain, f.name, f.overload), f]));
  }

  graph(proto: GraphProto, around: Omit<Scope, 'edges'>): Graph {
    const scope = { ...around, edges: new Map<string, Edge | undefined>() };
    if (proto.sparseInitializer) this.lacking.add('sparse initializers');
    for (const tensor of proto.initializer ?? []) define(scope, tensor.name, this.constant(tensor));
    const given = (proto.input ?? []).filter(({ name = '' }) => !scope.edges.has(name));
    const inputs = given.map(({ name }) => define(scope, name));
    const nodes: Node[] = [];
    this.addNodes(proto.node ?? [], scope, nodes);
    const outputs = (proto.output ?? []).map((declared) =>
      Object.assign(resolveOutput(scope, declared.name), { declared }),
    );
    const own = new Set([...scope.edges.values(), ...nodes.flatMap((node) => node.outputs)]);
    const read = new Set([...nodes.flatMap(edgesRead), ...outputs]);
    return {
      inputs,
      outputs,
      nodes: inOrder(nodes),
      captured: [...read].filter((edge) => !own.has(edge) && !edge.constant),
    };
  }

  private constant(proto: TensorProto): Constant | undefined {
    try {
      const stored = storedTensor(proto);
      if (stored === undefined) {
        this.lacking.add(`tensors of ${typeName(proto.dataType)}`);
        return undefined;
      }
      const { type, shape, hasFourBits } = stored;
      const isSaturated = type === 'int64' && stored.decode().isSaturated;
      return { id: 0, shape, type, isSaturated, hasFourBits, stored };
    } catch (error) {
      throw inNode({ label: `the tensor '${proto.name ?? ''}' is damaged` }, error);
    }
  }

  private addNodes(protos: readonly NodeProto[], scope: Scope, nodes: Node[]): void {
    if (scope.depth > limits.graphDepth) {
      throw new Error(`the model's graphs and functions are nested over ${limits.graphDepth} deep`);
    }
    this.nodeCount += protos.length;
    if (this.nodeCount > limits.nodes) throw new Error(`the model has over ${limits.nodes} nodes`);
    const outputs = protos.map(({ output = [] }) =>
      output.map((name) => (name === '' ? undefined : define(scope, name))),
    );
    for (const [index, proto] of protos.entries())
      this.addNode(proto, outputs[index], scope, nodes);
  }

  private addNode(proto: NodeProto, outputs: (Edge | undefined)[], scope: Scope, nodes: Node[]) {
    const { opType = '', name } = proto;
    const domain = domainOf(proto.domain);
    const inputs = (proto.input ?? []).map((input) => resolve(scope, input));
    const given = new Map<string, AttributeProto>();
    for (const attribute of proto.attribute ?? []) {
      const value = attribute.refAttrName ? scope.bindings.get(attribute.refAttrName) : attribute;
      if (value !== undefined) given.set(attribute.name ?? '', value);
    }
    const version = scope.versions.get(domain);
    const operator = findOperator(domain, opType, version ?? 1);
    const body = this.functions.get(functionKey(domain, opType, proto.overload));
    if (body !== undefined && (operator === undefined || domain !== '')) {
      return this.inline(body, { inputs, outputs, given }, scope, nodes);
    }
    const fullName = domain === '' ? opType : `${domain}.${opType}`;
    if (operator === undefined) return void this.lacking.add(fullName);
    if (domain === '' && !(Number(version) >= opsets.least && Number(version) <= opsets.most)) {
      this.lacking.add(`opset ${version ?? 0} (it runs ${opsets.least} to ${opsets.most})`);
    }
    const label = `${fullName} '${name || (outputs.find(isEdge)?.name ?? '')}'`;
    this.checkArity(operator, label, fullName, inputs, outputs);
    if (!operator.takesFourBits && inputs.some((edge) => edge?.constant?.hasFourBits)) {
      this.lacking.add(`${fullName} with tensors of 4 bits`);
    }
    const subgraphs: Graph[] = [];
    const attributes = this.attributes(operator, fullName, given, scope, subgraphs);
    if (operator.constant && outputs[0] && this.lacking.size === 0) {
      outputs[0].constant = operator.constant(attributes as never);
    } else
      addNode(nodes, { label, opType: fullName, operator, attributes, inputs, outputs, subgraphs });
  }

  private checkArity(operator: Operator, label: string, op: string, ...edges: Node['outputs'][]) {
    for (let index = 0; index < (operator.inputs ?? 1); index++) {
      if (!edges[0][index]) throw new Error(`${label} lacks its input ${index + 1}`);
    }
    for (const [side, kind] of (['inputs', 'outputs'] as const).entries()) {
      for (const index of operator.lacks?.[kind] ?? []) {
        if (edges[side][index]) this.lacking.add(`${op} with ${kind.slice(0, -1)} ${index + 1}`);
      }
    }
  }

  private attributes(
    { attributes: specs = {} }: Operator,
    op: string,
    given: ReadonlyMap<string, AttributeProto>,
    scope: Scope,
    subgraphs: Graph[],
  ): Record<string, unknown> {
    // A fault in a subgraph or a tensor is one of the file, and no missing ability.
    let fault: unknown;
    const guarded = <T>(read: () => T) => {
      try {
        return read();
      } catch (error) {
        fault = error;
        throw error;
      }
    };
    const inner = { ...scope, outer: scope, depth: scope.depth + 1 };
    const reader: AttributeReader = {
      graph: ({ g = {} }) => guarded(() => subgraphs[subgraphs.push(this.graph(g, inner)) - 1]),
      tensor: ({ t = {} }) => guarded(() => this.constant(t) as Constant),
    };
    const attributes: Record<string, unknown> = {};
    for (const name of new Set([...Object.keys(specs), ...given.keys()])) {
      const [spec, proto] = [specs[name], given.get(name)];
      try {
        if (!Object.keys(specs).includes(name)) throw new Error('');
        attributes[name] =
          typeof spec === 'number'
            ? (number.read(proto, reader) ?? spec)
            : spec.read(proto, reader);
      } catch (error) {
        if (error === fault) throw error;
        this.lacking.add(`${op} with ${name} ${(error as Error).message}`.trimEnd());
      }
    }
    return attributes;
  }

  private inline(
    body: FunctionProto,
    call: Pick<Node, 'inputs' | 'outputs'> & { given: Map<string, AttributeProto> },
    caller: Scope,
    nodes: Node[],
  ): void {
    const defaults = (body.attributeProto ?? []).map((value) => [value.name ?? '', value] as const);
    const scope: Scope = {
      edges: new Map((body.input ?? []).map((name, index) => [name, call.inputs[index]])),
      versions: new Map([...caller.versions, ...versionsOf(body.opsetImport)]),
      bindings: new Map([...defaults, ...call.given]),
      depth: caller.depth + 1,
    };
    this.addNodes(body.node ?? [], scope, nodes);
    const operator = findOperator('', 'Identity', opsets.most) as Operator;
    for (const [index, output] of call.outputs.entries()) {
      if (output === undefined) continue;
      const inputs = [resolveOutput(scope, body.output?.[index])];
      const label = `${body.name} '${output.name}'`;
      addNode(nodes, { label, operator, attributes: {}, inputs, outputs: [output], subgraphs: [] });
    }
  }
}

function addNode(nodes: Node[], node: Node): void {
  for (const edge of node.outputs) if (edge) edge.producer = node;
  nodes.push(node);
}

export function importModel(model: ModelProto): { graph: Graph; signature: Signature } {
  const importer = new Importer(model.functions);
  const proto = model.graph as GraphProto;
  const versions = versionsOf(model.opsetImport);
  const graph = importer.graph(proto, { versions, bindings: new Map(), depth: 0 });
  if (graph.outputs.length === 0) throw new Error('the model has no outputs');
  const signature = readSignature(proto, graph, importer.lacking);
  if (importer.lacking.size > 0) {
    throw new Error(
      `the model needs what is not supported: ${[...importer.lacking].sort().join('; ')}`,
    );
  }
  return { graph, signature };
}
