// Lowers a segment into a program for each set of shapes, and keeps the latest programs.
import type { Program } from '../../runtime/program.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Graph } from '../graph/graph.js';
import type { Segment } from '../graph/segments.js';
import { Lowering } from './lowering.js';
import { Cutter, type Piece } from './pieces.js';
import type { Tensor } from './values.js';

/** For all the programs of a model. */
const mostBytes = 32 << 20;
/** What a program takes beside its words and constants, mostly in JavaScript. */
const overheadBytes = 16 << 10;

/** The program takes the given tensors that are no settings. Its outputs are the results and then the checks. */
export interface Lowered {
  readonly program: Program;
  readonly results: readonly Omit<Tensor, 'id'>[];
  /** For each result that has grown from a cache, the place of that one among the given tensors. */
  readonly bases: readonly (number | undefined)[];
  readonly checkMessages: readonly string[];
  readonly bytes: number;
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
      const { type, isSaturated } = given[index];
      const value = segment.settings.has(edge)
        ? g.valueFor(given[index])
        : { ...g.inputFor(given[index], index), type, isSaturated };
      g.values.set(edge, value);
    }
    for (const node of segment.nodes) g.lower(node);
    cutter?.observe(g);
    const values = segment.results.map((edge) => g.valueAt(edge));
    const growths = values.map((value) => g.growthOf(value));
    const stored = values.map((value, at) => g.withAxisFirst(value, growths[at]?.axis));
    const program = g.build([...stored, ...g.checks.map(({ count }) => count)]);
    return {
      program,
      results: values.map((value, at) => {
        const { shape, type, isSaturated } = value;
        return { shape, type, isSaturated, host: g.hostOf(value), leadingAxis: growths[at]?.axis };
      }),
      bases: growths.map((growth) => growth?.place),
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
    for (const [index, { type, shape, isSaturated, host, cache, leadingAxis }] of given.entries()) {
      key += ` ${type}${isSaturated ? '!' : ':'}${shape}`;
      if (cache) key += '+';
      if (leadingAxis) key += `^${leadingAxis}`;
      if (segment.settings.has(segment.given[index])) key += `=${Array.prototype.join.call(host)}`;
    }
    return key;
  }
}
