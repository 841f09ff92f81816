// What a row of the table of operators is. docs/onnx-importer.md walks through one.
import type { Operand } from '../../ops/index.js';
import type { AttributeProto } from '../file/protobuf.js';
import type { Graph } from '../graph/graph.js';
import type { Lowering } from '../run/lowering.js';
import type { Stepping } from '../run/stepping.js';
import type { Constant, Value, Work } from '../run/values.js';
import { type ElementType, innerType, typeName } from '../types.js';

/** What the importer does for an attribute that holds more than numbers and text. */
export interface AttributeReader {
  graph(proto: AttributeProto): Graph;
  tensor(proto: AttributeProto): Constant;
}

/** `read` gets undefined for an absent attribute. What it throws is a reason to refuse the model. */
export interface Attribute<T> {
  read(proto: AttributeProto | undefined, reader: AttributeReader): T;
}

/** An attribute that is absent, or has one of these AttributeTypes of onnx.proto. */
function kind<T>(types: number[], read: (proto: AttributeProto, reader: AttributeReader) => T) {
  return {
    read(proto, reader) {
      if (proto === undefined) return undefined;
      if (!types.includes(proto.type ?? 0)) throw new Error('of the wrong kind');
      return read(proto, reader);
    },
  } as Attribute<T | undefined>;
}

export const number = kind([1, 2], ({ type, f, i }) => (type === 1 ? f : i) ?? 0);
export const numbers = kind([6, 7], ({ floats, ints }) => floats ?? ints ?? []);
export const text = kind([3], ({ s }) => s ?? '');
export const texts = kind([8], ({ strings }) => strings ?? []);
export const tensor = kind([4], (proto, reader) => reader.tensor(proto));

/** An attribute that does not change what is computed in float32. */
export const ignored: Attribute<undefined> = { read: () => undefined };

/** Passes what an attribute holds through `change`, which may throw. */
export function mapped<T, U>(attribute: Attribute<T>, change: (value: T) => U): Attribute<U> {
  return { read: (proto, reader) => change(attribute.read(proto, reader)) };
}

export function refuse(value: unknown): never {
  throw new Error(`= ${value}`);
}

export const required = <T>(attribute: Attribute<T | undefined>) =>
  mapped(attribute, (value): T => {
    if (value === undefined) throw new Error('left out');
    return value;
  });

export const graph = required(kind([5], (proto, reader) => reader.graph(proto)));

/** The first choice is the default, and any value that is not listed is refused. */
export function oneOf<const T extends string | number>(...choices: T[]): Attribute<T> {
  const attribute = (typeof choices[0] === 'string' ? text : number) as Attribute<T | undefined>;
  return mapped(attribute, (value = choices[0]) =>
    choices.includes(value) ? value : refuse(value),
  );
}

export const elementType: Attribute<ElementType | undefined> = mapped(number, (code) =>
  code === undefined ? undefined : (innerType(code) ?? refuse(typeName(code))),
);

/** A plain number declares a numeric attribute with that default. */
export type AttributeSpecs = Record<string, number | Attribute<unknown>>;

export type Attributes<Specs extends AttributeSpecs> = {
  [Name in keyof Specs]: Specs[Name] extends Attribute<infer T> ? T : number;
};

/** An integer result that names no type has that of the node's first integer input. */
export type Result = Operand & Partial<Pick<Value, 'type' | 'isSaturated'>>;
export type Results = Result | readonly (Result | undefined)[];

/** An optional input that the file leaves out is undefined here, whatever the type says. */
export type Inputs = readonly Value[];

export interface Operator<Specs extends AttributeSpecs = AttributeSpecs> {
  /** Any other attribute is refused. */
  readonly attributes?: Specs;
  /** How many inputs must be there. The default is 1. */
  readonly inputs?: number;
  /** The places of optional inputs and outputs that are not supported. */
  readonly lacks?: { readonly inputs?: readonly number[]; readonly outputs?: readonly number[] };
  /** The inputs whose values the lowering reads, as they decide a shape or a parameter. */
  readonly settings?: readonly number[];
  readonly readsOnlyShape?: boolean;
  /** Whether it only moves or compares integers, and so can take an int64 that did not fit. */
  readonly takesSaturated?: boolean;
  /** Whether an input may be an int4 or uint4 tensor of the file, which then counts as 8 bits. */
  readonly takesFourBits?: boolean;
  /**
   * Lays these inputs out as the kernels want them, and `Lowering.weights` returns the result. For
   * constants this happens once, and the originals are let go: `lower` may use only their shapes.
   */
  readonly weights?: {
    readonly inputs: readonly number[];
    prepare(g: Lowering, inputs: Inputs, attributes: Attributes<Specs>): Operand[];
  };
  /** For the node that only holds a tensor. */
  constant?(attributes: Attributes<Specs>): Constant;
  /** Records the ops of a node, for a program that serves all inputs of the same shapes. */
  lower?(g: Lowering, inputs: Inputs, attributes: Attributes<Specs>): Results;
  /** For a node that can be in no program: it must see values to go on, or it draws random ones. */
  step?(g: Stepping, inputs: Inputs, attributes: Attributes<Specs>): Work<Results>;
}

/** Gives a row's functions the types of its attributes. */
export const operator = <const Specs extends AttributeSpecs = Record<never, never>>(
  row: Operator<Specs>,
) => row as unknown as Operator;

/** A key is an op's name, or 'Name@N' for its meaning from version N of its domain on. */
export type Operators = Record<string, Operator>;

export const typed = (x: Operand, type: ElementType): Result => ({
  dataId: x.dataId,
  shape: x.shape,
  dtype: x.dtype,
  type,
});
