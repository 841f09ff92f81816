// Replaces the groups of nodes that a dynamic quantiser writes, so that their weights stay in 8 bits.
import { sizeOf, suitsQuantizedMatMul } from '../../ops/index.js';
import { dynamicConv, dynamicMatMul, gatherBytes } from '../operators/quantized-weights.js';
import { type Edge, edgesRead, type Graph, isEdge, type Node } from './graph.js';

/** Gives the node that makes an edge, if it is of this type and in the same graph. */
type MadeBy = (edge: Edge | undefined, opType: string) => Node | undefined;

type Group = Partial<Node> | undefined;

const inBothOrders = ([a, b]: Node['inputs']) => [
  [a, b],
  [b, a],
];

function isOneValue(edge: Edge | undefined): boolean {
  const shape = edge?.constant?.shape;
  return shape !== undefined && shape.length <= 1 && sizeOf(shape) === 1;
}

/** The shape of a tensor of bytes that is still in the file, or else no axes. */
function shapeOfBytes(edge: Edge | undefined): number[] {
  const { stored, type, shape = [], hasFourBits } = edge?.constant ?? {};
  return stored && !hasFourBits && (type === 'uint8' || type === 'int8') ? shape : [];
}

/** A decoder may read its table of embeddings, transposed. */
function untransposed(weights: Edge | undefined, madeBy: MadeBy) {
  const transpose = madeBy(weights, 'Transpose');
  const isMatrix = shapeOfBytes(transpose?.inputs[0]).length === 2;
  const isTransposed = isMatrix && `${transpose?.attributes.perm ?? [1, 0]}` === '1,0';
  return { matrix: isTransposed ? transpose?.inputs[0] : weights, transB: Number(isTransposed) };
}

/** The group that ends in this Mul: the sums of an integer product, times the product of its scales. */
function scaledProduct(node: Node, madeBy: MadeBy): Group {
  for (const [sums, scales] of inBothOrders(node.inputs)) {
    const cast = madeBy(sums, 'Cast');
    const integers = cast?.attributes.to === 'float32' ? cast.inputs[0] : undefined;
    const product = madeBy(integers, 'MatMulInteger') ?? madeBy(integers, 'ConvInteger');
    const [bytes, weights, inputZero, zero] = product?.inputs ?? [];
    // The branches of a merged decoder share the quantiser of the encoder's output.
    const quantizer = bytes?.producer;
    if (!product || quantizer?.opType !== 'DynamicQuantizeLinear' || !inputZero) continue;
    const [ownBytes, ownScale, ownZero] = quantizer.outputs;
    const factors = inBothOrders(madeBy(scales, 'Mul')?.inputs ?? []);
    const scale = factors.find(([first]) => first === ownScale)?.[1];
    if (bytes !== ownBytes || inputZero !== ownZero || !scale) continue;
    const [{ label, attributes }, [x]] = [product, quantizer.inputs];
    if (product.opType === 'ConvInteger') {
      if (!isOneValue(scale)) continue;
      return { label, attributes, operator: dynamicConv, inputs: [x, weights, scale, zero] };
    }
    const { matrix, transB } = untransposed(weights, madeBy);
    return {
      label,
      attributes: { transB },
      operator: dynamicMatMul,
      inputs: [x, matrix, scale, zero],
    };
  }
  return undefined;
}

/** The quantiser leaves such a MatMul where a decoder's last layer shares the embeddings. */
function dequantizedProduct({ inputs: [x, weights] }: Node, madeBy: MadeBy): Group {
  const [bytes, scale, zero] = madeBy(weights, 'DequantizeLinear')?.inputs ?? [];
  const { matrix, transB } = untransposed(bytes, madeBy);
  const shape = shapeOfBytes(matrix);
  const suits = shape.length === 2 && suitsQuantizedMatMul(shape[transB], shape[1 - transB]);
  if (!suits || !isOneValue(scale) || (zero && !isOneValue(zero))) return undefined;
  return { attributes: { transB }, operator: dynamicMatMul, inputs: [x, matrix, scale, zero] };
}

function lookUp({ inputs, attributes }: Node): Group {
  const isTable = shapeOfBytes(inputs[0]).length > 1;
  return isTable && attributes.axis === 0 ? { operator: gatherBytes } : undefined;
}

/** Call it before the constants are folded. It also drops the nodes that nothing reads any more. */
export function fuseQuantizedGroups(graph: Graph): void {
  const neighbours = new Set(graph.nodes);
  const madeBy: MadeBy = ({ producer } = { name: '' }, opType) =>
    producer?.opType === opType && neighbours.has(producer) ? producer : undefined;
  // Where the other products round their inputs anyway, one more adds little to the error.
  const roundsInputs = graph.nodes.some(({ opType }) => opType === 'DynamicQuantizeLinear');
  const finders: Record<string, typeof scaledProduct | undefined> = {
    Mul: scaledProduct,
    MatMul: roundsInputs ? dequantizedProduct : undefined,
    Gather: lookUp,
  };
  const needed = new Set<Edge | undefined>(graph.outputs);
  const isNeeded = (node: Node) => {
    if (!node.outputs.some((edge) => needed.has(edge))) return false;
    const group = finders[node.opType ?? '']?.(node, madeBy);
    if (group) Object.assign(node, group, { opType: undefined });
    node.subgraphs.forEach(fuseQuantizedGroups);
    for (const edge of edgesRead(node)) needed.add(edge);
    return true;
  };
  graph.nodes = [...graph.nodes].reverse().filter(isNeeded).reverse();
  const isOuter = (edge: Edge) =>
    !edge.constant && !neighbours.has(edge.producer as Node) && !graph.inputs.includes(edge);
  graph.captured = [...needed].filter(isEdge).filter(isOuter);
}
