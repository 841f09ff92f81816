// Lowers a segment into a program for each set of shapes, and keeps the latest programs.
import { sameShape } from '../../ops/index.js';
import type { Program } from '../../runtime/program.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Graph } from '../graph/graph.js';
import type { Segment } from '../graph/segments.js';
import { dtypeOf } from '../types.js';
import { Lowering } from './lowering.js';
import { Cutter, type Piece } from './pieces.js';
import type { Tensor, Value } from './values.js';

/** For all the programs of a model. */
const mostBytes = 32 << 20;
/** What a program takes beside its words and constants, mostly in JavaScript. */
const overheadBytes = 16 << 10;

/** The program takes the given tensors that are no settings. Its outputs are the results and then the checks. */
export interface Lowered {
  readonly program: Program;
  readonly results: readonly Omit<Tensor, 'id'>[];
  /** For each result that starts with a given tensor, as a cache does, that one's place and the axis. */
  readonly bases: readonly ({ place: number; axis: number } | undefined)[];
  readonly checkMessages: readonly string[];
  readonly bytes: number;
}

function baseOf(g: Lowering, { given }: Segment, result: Value) {
  const { part, axis = 0, shape = [] } = g.firstParts.get(result.dataId) ?? {};
  if (part === undefined || !sameShape(shape, result.shape)) return undefined;
  const place = given
    .map((edge) => g.valueAt(edge))
    .findIndex(({ dataId, shape }) => dataId === part.dataId && sameShape(shape, part.shape));
  return place < 0 ? undefined : { place, axis };
}

function lower(
  runtime: Runtime,
  segment: Segment,
  given: readonly Tensor[],
  cutter?: Cutter,
): Lowered {
  const g = new Lowering(runtime);
  try {
    for (const [index, edge] of segment.given.entries()) {
      const { shape, type, isSaturated } = given[index];
      const value = segment.settings.has(edge)
        ? g.valueFor(given[index])
        : { ...g.input({ shape, dtype: dtypeOf(type) }), type, isSaturated };
      g.values.set(edge, value);
    }
    for (const node of segment.nodes) g.lower(node);
    cutter?.observe(g);
    const values = segment.results.map((edge) => g.valueAt(edge));
    const program = g.build([...values, ...g.checks.map(({ count }) => count)]);
    return {
      program,
      results: values.map((value) => {
        const { shape, type, isSaturated } = value;
        return { shape, type, isSaturated, host: g.hostOf(value) };
      }),
      bases: values.map((value) => baseOf(g, segment, value)),
      checkMessages: g.checks.map(({ message }) => message),
      bytes: program.bytes + g.madeBytes + overheadBytes,
    };
  } finally {
    g.dispose();
  }
}

export class ProgramCache {
  /** The one that has waited longest comes first. */
  private readonly programs = new Map<string, Lowered>();
  private readonly numbers = new WeakMap<Segment, number>();
  private readonly cutters = new WeakMap<Segment, Cutter>();
  private segmentCount = 0;
  private bytes = 0;

  constructor(private readonly runtime: Runtime) {}

  /** The pieces to run in the place of a segment of the graph, if it has no program for these tensors. */
  piecesFor(graph: Graph, segment: Segment, given: readonly Tensor[]): Piece[] | undefined {
    const cutter = this.cutters.get(segment);
    // Only a model that takes keys and values is worth watching.
    if (!cutter && given.filter(({ shape }) => shape.length >= 3).length >= 2)
      this.cutters.set(segment, new Cutter(segment, graph.nodes));
    const pieces = cutter?.piecesFor(given);
    return pieces && !this.programs.has(this.keyOf(segment, given)) ? pieces : undefined;
  }

  /** The settings among `given` must have their `host` values. The program is good until the next call. */
  programFor(segment: Segment, given: readonly Tensor[]): Lowered {
    const key = this.keyOf(segment, given);
    const found = this.programs.get(key);
    const lowered = found ?? lower(this.runtime, segment, given, this.cutters.get(segment));
    if (found) this.programs.delete(key);
    else {
      this.shrinkTo(mostBytes - lowered.bytes);
      this.bytes += lowered.bytes;
    }
    this.programs.set(key, lowered);
    return lowered;
  }

  shrinkTo(bytes: number): void {
    for (const [key, oldest] of this.programs) {
      if (this.bytes <= bytes) return;
      oldest.program.dispose(this.runtime);
      this.bytes -= oldest.bytes;
      this.programs.delete(key);
    }
  }

  private keyOf(segment: Segment, given: readonly Tensor[]): string {
    if (!this.numbers.has(segment)) this.numbers.set(segment, this.segmentCount++);
    let key = `${this.numbers.get(segment)}`;
    for (const [index, { type, shape, isSaturated, host }] of given.entries()) {
      key += ` ${type}${isSaturated ? '!' : ':'}${shape}`;
      if (segment.settings.has(segment.given[index])) key += `=${Array.prototype.join.call(host)}`;
    }
    return key;
  }
}
