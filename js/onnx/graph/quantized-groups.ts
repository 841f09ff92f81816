// Replaces the groups of nodes that a dynamic quantiser writes, so that their weights stay in 8 bits.
import { sizeOf } from '../../ops/index.js';
import { dynamicConv, dynamicMatMul, gatherBytes } from '../operators/quantized-weights.js';
import { type Edge, edgesRead, type Graph, type Node } from './graph.js';

const inBothOrders = ([a, b]: Node['inputs']) => [
  [a, b],
  [b, a],
];

/** The group that ends in this Mul: the sums of an integer product, times the product of its scales. */
function scaledProduct(node: Node, neighbours: ReadonlySet<Node>): Partial<Node> | undefined {
  const madeBy = ({ producer }: Partial<Edge> = {}, opType = '') =>
    producer?.opType === opType && neighbours.has(producer) ? producer : undefined;
  for (const [sums, scales] of inBothOrders(node.inputs)) {
    const cast = madeBy(sums, 'Cast');
    const integers = cast?.attributes.to === 'float32' ? cast.inputs[0] : undefined;
    const product = madeBy(integers, 'MatMulInteger') ?? madeBy(integers, 'ConvInteger');
    const [bytes, weights, inputZero, zero] = product?.inputs ?? [];
    const quantizer = madeBy(bytes, 'DynamicQuantizeLinear');
    if (!product || !quantizer || !inputZero) continue;
    const [ownBytes, ownScale, ownZero] = quantizer.outputs;
    const factors = inBothOrders(madeBy(scales, 'Mul')?.inputs ?? []);
    const scale = factors.find(([first]) => first === ownScale)?.[1];
    if (bytes !== ownBytes || inputZero !== ownZero || !scale) continue;
    const [{ label, attributes }, [x]] = [product, quantizer.inputs];
    if (product.opType === 'ConvInteger') {
      const shape = scale.constant?.shape;
      if (shape === undefined || shape.length > 1 || sizeOf(shape) !== 1) continue;
      return { label, attributes, operator: dynamicConv, inputs: [x, weights, scale, zero] };
    }
    // A decoder may read its table of embeddings, transposed.
    const transpose = madeBy(weights, 'Transpose');
    const isMatrix = transpose?.inputs[0]?.constant?.shape.length === 2;
    const isTransposed = isMatrix && `${transpose.attributes.perm ?? [1, 0]}` === '1,0';
    const inputs = [x, isTransposed ? transpose.inputs[0] : weights, scale, zero];
    return { label, attributes: { transB: Number(isTransposed) }, operator: dynamicMatMul, inputs };
  }
  return undefined;
}

function lookUp({ inputs, attributes }: Node): Partial<Node> | undefined {
  const { stored, type, shape = [] } = inputs[0]?.constant ?? {};
  const isTable = stored && (type === 'uint8' || type === 'int8') && shape.length > 1;
  return isTable && attributes.axis === 0 ? { operator: gatherBytes } : undefined;
}

/** Call it before the constants are folded. It also drops the nodes that nothing reads any more. */
export function fuseQuantizedGroups(graph: Graph): void {
  const needed = new Set<Edge | undefined>(graph.outputs);
  const neighbours = new Set(graph.nodes);
  const isNeeded = (node: Node) => {
    if (!node.outputs.some((edge) => needed.has(edge))) return false;
    const { opType } = node;
    const group =
      opType === 'Mul' ? scaledProduct(node, neighbours) : opType === 'Gather' && lookUp(node);
    if (group) Object.assign(node, group, { opType: undefined });
    node.subgraphs.forEach(fuseQuantizedGroups);
    for (const edge of edgesRead(node)) needed.add(edge);
    return true;
  };
  graph.nodes = [...graph.nodes].reverse().filter(isNeeded).reverse();
}
