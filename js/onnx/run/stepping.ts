import type { Operand } from '../../ops/index.js';
import type { TypedArray } from '../../runtime/tensor.js';
import { type Graph, inNode, type Node } from '../graph/graph.js';
import { Lowering } from './lowering.js';
import type { Run } from './run.js';
import { cacheIn, releaseAll, type Tensor, type Value, type Work } from './values.js';

/** What a turn of a loop gives its body, or undefined to end the loop. It records on `turn`. */
type Arguments = (turn: Stepping, index: number, state: Value[]) => Work<Value[] | undefined>;

/** The context of a node that can be in no program. All its inputs are constants here. */
export class Stepping extends Lowering {
  constructor(private readonly current: Run) {
    super(current.runtime);
  }

  *step(node: Node): Work<void> {
    try {
      const inputs = this.enter(node);
      const work = node.operator.step?.(this, inputs, node.attributes as never);
      this.leave(inputs, work ? yield* work : []);
      this.handOverChecks();
    } catch (error) {
      throw inNode(node, error);
    }
  }

  /** As `read`, but lets other code run while the values are computed. */
  *fetch(x: Operand): Work<TypedArray> {
    if (this.hostOf(x) === undefined) yield this.idOf(x);
    this.handOverChecks();
    yield* this.current.verify();
    return this.read(x);
  }

  /** Computes values together, so that what they share is computed once, and holds them. */
  keep(...values: Operand[]): void {
    this.compute(values.map(({ dataId }) => dataId));
  }

  /** Queues the values, and returns tensors that outlive this context. */
  tensorsFor(values: readonly Value[]): Tensor[] {
    const { runtime } = this.current;
    this.keep(...values.filter((value) => !cacheIn(value)));
    return values.map((value) => {
      const cache = cacheIn(value);
      if (cache) return { ...cache, id: runtime.retain(cache.id) };
      const { shape, type, isSaturated } = value;
      const id = runtime.retain(this.idOf(value));
      return { id, shape, type, isSaturated, host: this.hostOf(value) };
    });
  }

  /** Makes values of another context usable in this one. */
  share(other: Stepping, values: readonly Value[]): Value[] {
    return this.takeOver(other.tensorsFor(values));
  }

  /** Runs a subgraph of the node. */
  *call(graph: Graph, inputs: readonly Value[]): Work<Value[]> {
    const captured = graph.captured.map((edge) => this.valueAt(edge));
    if (inputs.length !== graph.inputs.length) {
      throw new Error(`its graph takes ${graph.inputs.length} inputs, not ${inputs.length}`);
    }
    return this.takeOver(
      yield* this.current.graph(graph, this.tensorsFor([...inputs, ...captured])),
    );
  }

  /**
   * Runs a body again and again. Its first outputs are the next state, and the others are collected.
   * Each turn has a context of its own, so that a long loop holds only what it collects.
   */
  *repeat(body: Graph, start: readonly Value[], argumentsFor: Arguments) {
    if (body.outputs.length < start.length) throw new Error('its body has too few outputs');
    const collected = body.outputs.slice(start.length).map((): Value[] => []);
    let [turn, state] = [this as Stepping, [...start]];
    try {
      for (let index = 0; ; index++) {
        const previous = turn;
        turn = new Stepping(this.current);
        try {
          state = turn.share(previous, state);
        } finally {
          if (previous !== this) previous.dispose();
        }
        const inputs = yield* argumentsFor(turn, index, state);
        if (inputs === undefined) return { state: this.share(turn, state), collected };
        const captured = turn.share(
          this,
          body.captured.map((edge) => this.valueAt(edge)),
        );
        for (const [at, edge] of body.captured.entries()) turn.values.set(edge, captured[at]);
        const outputs = yield* turn.call(body, inputs);
        state = outputs.slice(0, start.length);
        for (const [at, x] of this.share(turn, outputs.slice(start.length)).entries())
          collected[at].push(x);
        // A queue that grew with each turn would need a plan of its own for each count of turns.
        for (const output of outputs) yield turn.idOf(output);
        yield 0;
      }
    } finally {
      if (turn !== this) turn.dispose();
    }
  }

  private takeOver(tensors: readonly Tensor[]): Value[] {
    const values = tensors.map((tensor) => this.valueFor(tensor));
    releaseAll(this.current.runtime, tensors);
    return values;
  }

  private handOverChecks(): void {
    for (const { count, message } of this.checks.splice(0)) {
      this.current.addCheck(this.current.runtime.retain(this.idOf(count)), message);
    }
  }
}
