// What a model says of its inputs and outputs.
import type { GraphProto, ValueInfoProto } from '../file/protobuf.js';
import { type ElementType, isElementType, typeName } from '../types.js';
import type { Graph } from './graph.js';

export interface TensorInfo {
  readonly name: string;
  readonly type: ElementType;
  /** A string names an axis of any length, and may be empty. Without a shape, any rank will do. */
  readonly shape: readonly (number | string)[] | undefined;
}

export interface Signature {
  readonly inputs: readonly TensorInfo[];
  readonly outputs: readonly TensorInfo[];
}

export function readSignature(proto: GraphProto, graph: Graph, lacking: Set<string>): Signature {
  const infoOf = ({ name = '', type }: ValueInfoProto): TensorInfo => {
    const element = typeName(type?.tensorType?.elemType);
    if (type?.tensorType === undefined) lacking.add('inputs or outputs that are not tensors');
    else if (!isElementType(element)) lacking.add(`inputs or outputs of ${element}`);
    const declared = type?.tensorType?.shape;
    const lengths = declared?.dim?.map(({ value = -1, param = '' }) => (value < 0 ? param : value));
    return { name, type: element as ElementType, shape: declared && (lengths ?? []) };
  };
  const fed = new Set(graph.inputs.map(({ name }) => name));
  const inputs = (proto.input ?? []).filter(({ name = '' }) => fed.has(name));
  return { inputs: inputs.map(infoOf), outputs: (proto.output ?? []).map(infoOf) };
}

/** Throws unless the model takes such a tensor. */
export function checkFeed(info: TensorInfo, type: string, shape: readonly number[]): void {
  const { name, shape: wanted } = info;
  if (type !== info.type) throw new Error(`the input '${name}' must be ${info.type}, not ${type}`);
  const fits = (length: number | string, axis: number) =>
    typeof length === 'string' || length === shape[axis];
  // As in onnxruntime, an input that is declared as a scalar may have any rank.
  if (!wanted?.length || (wanted.length === shape.length && wanted.every(fits))) return;
  const shown = wanted.map((length) => (length === '' ? '?' : length));
  throw new Error(`the input '${name}' must have the shape [${shown}], not [${shape}]`);
}
