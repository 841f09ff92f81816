// One run of a model: its segments in turn, each as a program or as a node that needs to see values.
import type { Runtime } from '../../runtime/runtime.js';
import type { Edge, Graph } from '../graph/graph.js';
import { givenEdges, type Segment, segmentsOf } from '../graph/segments.js';
import type { Piece } from './pieces.js';
import type { ProgramCache } from './programs.js';
import { Stepping } from './stepping.js';
import { releaseAll, type Tensor, valuesOf, type Work } from './values.js';

const tensorAt = (tensors: Map<Edge, Tensor>, edge: Edge): Tensor =>
  edge.constant ?? (tensors.get(edge) as Tensor);

export class Run {
  /** Each is a count of faults, which may still be pending. */
  private checks: { readonly id: number; readonly message: string }[] = [];

  constructor(
    readonly runtime: Runtime,
    private readonly programs: ProgramCache,
  ) {}

  /** Takes over the tensors, one for each of `givenEdges`. The outputs may still be pending. */
  *graph(graph: Graph, given: readonly Tensor[], outputs = graph.outputs): Work<Tensor[]> {
    const { runtime } = this;
    const tensors = new Map(givenEdges(graph).map((edge, index) => [edge, given[index]]));
    try {
      for (const segment of segmentsOf(graph, outputs))
        yield* this.segment(graph, segment, tensors);
      return outputs
        .map((edge) => tensorAt(tensors, edge))
        .map((tensor) => ({ ...tensor, id: runtime.retain(tensor.id) }));
    } finally {
      releaseAll(runtime, tensors.values());
    }
  }

  addCheck(id: number, message: string): void {
    this.checks.push({ id, message });
  }

  /** Throws if an index was out of range, or the like. Call it before any value is relied on. */
  *verify(): Work<void> {
    for (const { id, message } of this.checks) {
      yield id;
      if (this.runtime.read(id, 0, 1, 'int32')[0] !== 0) throw new Error(message);
    }
    this.close();
  }

  close(): void {
    releaseAll(this.runtime, this.checks);
    this.checks = [];
  }

  /** Adds its results to `tensors`, and releases those that nothing needs after it. */
  private *segment(graph: Graph, segment: Segment | Piece, tensors: Map<Edge, Tensor>): Work<void> {
    for (const edge of segment.settings)
      tensors.set(edge, yield* this.withValues(tensorAt(tensors, edge)));
    const inputs = segment.given.map((edge) => tensorAt(tensors, edge));
    const isPiece = 'original' in segment;
    const pieces =
      !isPiece && !segment.isDynamic && this.programs.piecesFor(graph, segment, inputs);
    if (pieces) for (const piece of pieces) yield* this.segment(graph, piece, tensors);
    else {
      const results = segment.isDynamic
        ? yield* this.step(segment, inputs)
        : this.replay(isPiece ? segment.original : segment, inputs);
      for (const [index, edge] of segment.results.entries()) tensors.set(edge, results[index]);
      // Pieces that were computed together would need a new plan, of them all, for each length.
      if (isPiece) for (const { id } of results) yield id;
    }
    for (const edge of segment.lastUses) {
      this.runtime.release(tensorAt(tensors, edge).id);
      tensors.delete(edge);
    }
  }

  private *withValues(tensor: Tensor): Work<Tensor> {
    if (tensor.host !== undefined) return tensor;
    yield tensor.id;
    yield* this.verify();
    return { ...tensor, host: valuesOf(this.runtime, tensor) };
  }

  private replay(segment: Segment, given: readonly Tensor[]): Tensor[] {
    const { program, results, bases, checkMessages } = this.programs.programFor(segment, given);
    const inputs = given.filter((_, index) => !segment.settings.has(segment.given[index]));
    const { ids } = program.replay(
      this.runtime,
      inputs.map(({ id }) => id),
    );
    for (const [index, text] of checkMessages.entries())
      this.addCheck(ids[results.length + index], text);
    return results.map((result, index) => {
      const place = bases[index];
      return {
        ...result,
        id: ids[index],
        grownFrom: place === undefined ? place : given[place].cache,
      };
    });
  }

  private *step(segment: Segment, given: readonly Tensor[]): Work<Tensor[]> {
    const g = new Stepping(this);
    try {
      for (const [index, edge] of segment.given.entries())
        g.values.set(edge, g.valueFor(given[index]));
      yield* g.step(segment.nodes[0]);
      return g.tensorsFor(segment.results.map((edge) => g.valueAt(edge)));
    } finally {
      g.dispose();
    }
  }
}
