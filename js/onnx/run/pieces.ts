// A decoder's cache grows at every token, but the shapes of most of its nodes stay as they are.
// Two lowerings show which nodes change, and the segment is cut into pieces around those. Each piece
// is a segment like any other, so a poor cut costs time and never changes what is computed.
import { sizeOf } from '../../ops/index.js';
import { type Edge, edgesRead, isEdge, type Node } from '../graph/graph.js';
import { type Segment, segment, settingsOf } from '../graph/segments.js';
import { structureOf } from '../graph/structure.js';
import type { Lowering } from './lowering.js';
import type { Tensor, Value } from './values.js';

export interface Piece extends Segment {
  /** The first piece that has the same structure, and whose programs therefore serve this one. */
  readonly original: Segment;
}

/** What one lowering saw of an edge. A known edge has the same values in each run of its program. */
interface Seen {
  readonly form: string;
  readonly isKnown: boolean;
  readonly isShortList: boolean;
}

type Trace = Map<Edge, Seen>;

/** Pieces of these kinds take turns. A large branch runs as a graph, which gets pieces of its own. */
enum Kind {
  steady,
  changing,
  branch,
}

const kindCount = 3;
const leastBranchNodes = 64;
const longestList = 8;
const mostDivisions = 4;
const mostStructures = 4096;

function nodeCount(nodes: readonly Node[]): number {
  const inner = nodes.flatMap(({ subgraphs }) => subgraphs);
  return inner.reduce((sum, graph) => sum + nodeCount(graph.nodes), nodes.length);
}

/** Also returns the edges that change: in shape, or by being computed from a shape that does. */
function kindsOf(nodes: readonly Node[], before: Trace, after: Trace) {
  const differs = (edge: Edge) => before.get(edge)?.form !== after.get(edge)?.form;
  const changing = new Set([...after.keys()].filter(differs));
  const kinds = nodes.map((node) => {
    const [inputs, outputs] = [edgesRead(node), node.outputs.filter(isEdge)];
    const known = outputs.filter((edge) => after.get(edge)?.isKnown);
    const followsLength = known.length > 0 && inputs.some((edge) => changing.has(edge));
    if (followsLength) for (const edge of known) changing.add(edge);
    if (!followsLength && !inputs.some(differs) && !outputs.some(differs)) return Kind.steady;
    return nodeCount([node]) > leastBranchNodes ? Kind.branch : Kind.changing;
  });
  return { kinds, changing };
}

/** Puts each node in the earliest group of its kind. */
function groupsOf(nodes: readonly Node[], kinds: readonly Kind[]) {
  const levels = new Map<Node | undefined, number>();
  const byLevel: Node[][] = [];
  for (const [index, node] of nodes.entries()) {
    let level = Math.max(0, ...edgesRead(node).map(({ producer }) => levels.get(producer) ?? 0));
    while (level % kindCount !== kinds[index]) level++;
    levels.set(node, level);
    byLevel[level] ??= [];
    byLevel[level].push(node);
  }
  return byLevel.flatMap((members, level) => {
    const kind: Kind = level % kindCount;
    const groups = kind === Kind.branch ? members.map((node) => [node]) : [members];
    return groups.map((nodes) => ({ kind, nodes }));
  });
}

/** The edges whose values decide a shape or a parameter of these nodes, also by way of them. */
function decidingEdges(nodes: readonly Node[]): Set<Edge> {
  const own = new Set<Node | undefined>(nodes);
  const deciding = new Set(nodes.flatMap(settingsOf));
  for (const { producer } of deciding) {
    if (!producer || !own.has(producer) || producer.operator.readsOnlyShape) continue;
    for (const edge of edgesRead(producer)) deciding.add(edge);
  }
  return deciding;
}

/** Learns, and then keeps, the ways to cut one segment. */
export class Cutter {
  private latest: Trace | undefined;
  /** The newest comes first. `forms` has those of the given edges that did not change. */
  private divisions: { forms: (string | undefined)[]; pieces: Piece[] }[] = [];
  private readonly originals = new Map<string, Segment>();

  /** `order` has the nodes as the file lists them, which is alike for layers that are alike. */
  constructor(
    private readonly whole: Segment,
    private readonly order: readonly Node[],
  ) {}

  piecesFor(given: readonly Tensor[]): Piece[] | undefined {
    const fits = (form: string | undefined, at: number) =>
      form === undefined || form === this.formOf(this.whole.given[at], given[at]);
    return this.divisions.find(({ forms }) => forms.every(fits))?.pieces;
  }

  /** Call it when the whole segment has been lowered on `g`. */
  observe(g: Lowering): void {
    const seen = (edge: Edge, value: Value): Seen => ({
      form: this.formOf(edge, { shape: value.shape, host: g.hostOf(value) }),
      isKnown: g.isConstant(value),
      isShortList: sizeOf(value.shape) <= (value.dtype === 'int32' ? longestList : 1),
    });
    const before = this.latest;
    const after = new Map([...g.values].map(([edge, value]) => [edge, seen(edge, value)]));
    this.latest = after;
    const pieces = before && this.cut(before, after);
    if (!pieces) return;
    const forms = this.whole.given.map((edge) => {
      const form = after.get(edge)?.form;
      return form === before.get(edge)?.form ? form : undefined;
    });
    this.divisions = [{ forms, pieces }, ...this.divisions].slice(0, mostDivisions);
    this.latest = undefined;
  }

  private formOf(edge: Edge, { shape, host }: Pick<Tensor, 'shape' | 'host'>): string {
    return this.whole.settings.has(edge) ? `${shape}=${Array.from(host ?? [])}` : `${shape}`;
  }

  /** Gives up if the pieces would still leave over half of the nodes to lower in each run. */
  private cut(before: Trace, after: Trace): Piece[] | undefined {
    const own = new Set(this.whole.nodes);
    const nodes = this.order.filter((node) => own.has(node));
    const { kinds, changing } = kindsOf(nodes, before, after);
    const groups = groupsOf(nodes, kinds);
    const isWorthwhile = (count: number) => 2 * count <= nodeCount(nodes);
    if (!groups.every(({ kind, nodes }) => kind !== Kind.changing || isWorthwhile(nodes.length)))
      return undefined;

    const needed = new Set([...this.whole.given, ...this.whole.results]);
    const segments = groups.reverse().map(({ kind, nodes }) => {
      const made = new Set(nodes.flatMap(({ outputs }) => outputs).filter(isEdge));
      const given = nodes.flatMap(edgesRead).filter((edge) => !made.has(edge));
      const deciding = decidingEdges(nodes);
      // Lengths and scales stay known where they can, so that arithmetic on them stays out of the programs.
      const isSetting = (edge: Edge) => {
        const { isKnown, isShortList } = after.get(edge) ?? {};
        const isFree = isKnown && isShortList && (kind !== Kind.steady || !changing.has(edge));
        return isFree || deciding.has(edge);
      };
      const results = [...made].filter((edge) => needed.has(edge));
      const piece = segment(kind === Kind.branch, nodes, given, given.filter(isSetting), results);
      piece.lastUses = piece.given.filter((edge) => !needed.has(edge));
      for (const edge of piece.given) needed.add(edge);
      return piece;
    });

    if (this.originals.size > mostStructures) this.originals.clear();
    const pieces = segments.map((piece) => ({ ...piece, original: this.originalOf(piece) }));
    const lowered = new Set(
      pieces.filter((_, at) => groups[at].kind === Kind.changing).map(({ original }) => original),
    );
    const count = [...lowered].reduce((sum, { nodes }) => sum + nodes.length, 0);
    return isWorthwhile(count) ? pieces.reverse() : undefined;
  }

  private originalOf(piece: Segment): Segment {
    const structure = structureOf(piece);
    const original = this.originals.get(structure) ?? piece;
    this.originals.set(structure, original);
    return original;
  }
}
