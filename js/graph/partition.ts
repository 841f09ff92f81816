// Divides a graph at the nodes whose results decide a shape or a branch. Between two such cuts, the
// same shapes always lead to the same ops, so that one program can stand for all of those nodes.

/** What the division has to know about a graph. Its inputs and constants are nodes too. */
export interface Graph<Node> {
  inputsOf(node: Node): readonly Node[];
  /** Those of the inputs whose values decide a shape or an attribute, such as a slice's size. */
  settingsOf(node: Node): readonly Node[];
  isConstant(node: Node): boolean;
  /** Whether the node can be in no program, as when the size of its result depends on values. */
  isDynamic(node: Node): boolean;
  readsOnlyShape(node: Node): boolean;
  /** For a graph whose loops and branches are made of many nodes, and not of subgraphs. */
  readonly controlFlow?: {
    isControl(node: Node): boolean;
    /** Those of `nodes` that must be in the same part as their readers. */
    boundNodes(nodes: readonly Node[]): Set<Node>;
  };
}

export interface Part<Node> {
  /** Whether its ops depend only on the shapes of `given`, and on the values of `settings`. */
  readonly isStatic: boolean;
  /** Each comes after its inputs, except around a loop. */
  readonly nodes: readonly Node[];
  /** The nodes whose results it starts from: inputs, constants, or nodes of earlier parts. */
  readonly given: readonly Node[];
  /** Those of the given nodes whose values decide a shape or an attribute. */
  readonly settings: readonly Node[];
  /** Its nodes whose results are needed after it. */
  readonly results: readonly Node[];
}

export interface Partition<Node> {
  /** In the order in which they run. */
  readonly parts: readonly Part<Node>[];
  /** Set if control flow follows a cut. All from this node on is then one part that is not static. */
  readonly lastCut: Node | undefined;
}

/** The `start` nodes, and all that can be reached from them. */
function closure<Node>(start: Iterable<Node>, next: (node: Node) => readonly Node[]): Set<Node> {
  // A set's iterator also visits what is added on the way.
  const reached = new Set(start);
  for (const node of reached) for (const other of next(node)) reached.add(other);
  return reached;
}

/** The nodes that the outputs need, with each one's inputs before it, except around a loop. */
function inOrder<Node>(outputs: readonly Node[], inputsOf: (node: Node) => readonly Node[]) {
  const [seen, ordered] = [new Set<Node>(), [] as Node[]];
  const stack = outputs.map((node) => ({ node, isOpen: false }));
  for (let top = stack.pop(); top; top = stack.pop()) {
    const { node, isOpen } = top;
    if (isOpen) ordered.push(node);
    if (isOpen || seen.has(node)) continue;
    seen.add(node);
    stack.push({ node, isOpen: true });
    for (const input of inputsOf(node)) stack.push({ node: input, isOpen: false });
  }
  return ordered;
}

/**
 * Divides the nodes between `inputs` and `outputs`. Static and other parts take turns, and each node
 * is in the earliest part of its kind. From part number `mostParts` on, all nodes join that part.
 */
export function partition<Node>(
  graph: Graph<Node>,
  inputs: readonly Node[],
  outputs: readonly Node[],
  mostParts = Infinity,
): Partition<Node> {
  const { inputsOf, settingsOf, readsOnlyShape, controlFlow } = graph;
  const isGiven = (node: Node) => inputs.includes(node) || graph.isConstant(node);
  const needed = inOrder(outputs, (node) => (isGiven(node) ? [] : inputsOf(node)));
  const nodes = needed.filter((node) => !isGiven(node));
  const readers = new Map(needed.map((node) => [node, [] as Node[]]));
  for (const node of nodes) for (const input of inputsOf(node)) readers.get(input)?.push(node);
  const readersOf = (node: Node) => readers.get(node) ?? [];

  const varying = closure(inputs, (node) => readersOf(node).filter((n) => !readsOnlyShape(n)));
  const settings = new Set(nodes.flatMap((node) => settingsOf(node)));
  const cuts = new Set(
    nodes.filter((node) => graph.isDynamic(node) || (settings.has(node) && varying.has(node))),
  );
  const bound = controlFlow?.boundNodes(nodes);
  const tail = closure(cuts, (node) => [
    ...readersOf(node),
    ...inputsOf(node).filter((input) => bound?.has(input)),
  ]);
  const isTailWhole = [...tail].some((node) => controlFlow?.isControl(node));

  // The parts at even levels are static.
  const levels = new Map<Node, number>();
  const levelOf = (node: Node) => levels.get(node) ?? 0;
  const nodesByLevel: Node[][] = [];
  for (const node of nodes) {
    if (tail.has(node)) {
      const earliest = Math.max(0, ...inputsOf(node).map(levelOf));
      const level = earliest % 2 === Number(cuts.has(node)) ? earliest : earliest + 1;
      levels.set(node, isTailWhole ? 1 : Math.min(level, mostParts - 1));
    }
    nodesByLevel[levelOf(node)] ??= [];
    nodesByLevel[levelOf(node)].push(node);
  }

  const parts = nodesByLevel.flatMap((members, level) => {
    const own = new Set(members);
    const isForeign = (node: Node) => !own.has(node);
    const deciding = closure(
      members.flatMap((node) => settingsOf(node)),
      (node) => (isForeign(node) || readsOnlyShape(node) ? [] : inputsOf(node)),
    );
    return {
      isStatic: level % 2 === 0 && !members.some((node) => cuts.has(node)),
      nodes: members,
      given: [...new Set(members.flatMap((node) => inputsOf(node)))].filter(isForeign),
      settings: [...deciding].filter(isForeign),
      results: members.filter((node) => outputs.includes(node) || readersOf(node).some(isForeign)),
    };
  });
  return { parts, lastCut: isTailWhole ? [...cuts][0] : undefined };
}
