// Runs one part of a graph with the executor's own code.
import { engine, env, tensor as makeTensor, type Tensor } from '@tensorflow/tfjs-core';
import { afterTurn, now } from '../loader/host.js';
import { realTypes } from '../ops/index.js';
import { yieldingFlag } from '../tfjs/flags.js';
import { currentContext } from './backend-state.js';
import type { ExecutionContext, GraphExecutor, NodeStack, ReadyNode, TensorMap } from './graph.js';
import type { NamedPart } from './graph-split.js';
import type { Replayer } from './replayer.js';
import { suppressedByKernel } from './suppression.js';

const sliceMs = 4;
const longestSetting = 32;

export const tensorsOf = (map: TensorMap) => Object.values(map).flat().filter(Boolean);
const idsIn = (map: TensorMap) => tensorsOf(map).map(({ id }) => id);

/** A node in a branch that was not taken has no tensors. */
export const pick = (map: TensorMap, names: Iterable<string>): TensorMap =>
  Object.fromEntries([...names].filter((name) => map[name]).map((name) => [name, map[name]]));

/** As for a read. Within a recording, the ops of other code would be in the way. */
const mayYield = () =>
  env().getBool(yieldingFlag) &&
  engine().state.scopeStack.length === 0 &&
  currentContext()?.store.observer === null;

/** Returns the part's results. It disposes all other tensors that it made, also if it throws. */
export async function runPart(
  executor: GraphExecutor,
  { names, given, givenNames, results }: NamedPart,
  context: ExecutionContext,
  fed: TensorMap,
): Promise<TensorMap> {
  const tensors = { ...pick(executor.weightMap, givenNames), ...fed };
  const givenIds = new Set(idsIn(tensors));
  const contexts = context.currentContext;
  const ready = given.filter(({ name }) => tensors[name]).map((node) => ({ node, contexts }));
  let sliceEnd = now() + sliceMs;
  // It seems empty to the executor when a slice of time is over.
  const stack: NodeStack = {
    get length() {
      return now() > sliceEnd ? 0 : ready.length;
    },
    push: (node) => ready.push(node),
    pop: () => suppressedByKernel(ready.pop() as ReadyNode, tensors, context),
  };
  const [added, counts] = [{}, {}];
  let kept: TensorMap = {};
  try {
    while (ready.length > 0) {
      if (stack.length === 0) {
        if (mayYield()) await new Promise<void>(afterTurn);
        sliceEnd = now() + sliceMs;
      }
      await Promise.all(
        executor.processStack([], stack, context, tensors, added, givenIds, results, counts, names),
      );
    }
    kept = pick(tensors, results);
    return kept;
  } finally {
    context.currentContext = contexts;
    const keptIds = new Set([...givenIds, ...idsIn(kept)]);
    for (const tensor of tensorsOf(tensors)) if (!keptIds.has(tensor.id)) tensor.dispose();
    context.dispose(keptIds);
  }
}

/** A synchronous read would compute the tensors without a pause. Throws if an index was bad. */
export async function whenComputed(tensors: Tensor[]): Promise<void> {
  for (const { dataId } of tensors) {
    const context = currentContext();
    const entry = context?.store.find(dataId);
    if (!context || !entry) continue;
    await context.compute(entry);
    context.store.lateChecks.verify(entry);
  }
}

/**
 * As `runPart`, under jit. A recording may not read its arguments, so the part's settings join the
 * key instead, and it gets constants with their values.
 */
export async function replayPart(
  executor: GraphExecutor,
  part: NamedPart,
  context: ExecutionContext,
  fed: TensorMap,
  replayer: Replayer,
): Promise<TensorMap> {
  const isSmall = ({ size, dtype }: Tensor) => size <= longestSetting && realTypes.includes(dtype);
  const names = part.settings.filter((name) => fed[name]?.every(isSmall));
  if (names.length > 0) await whenComputed(tensorsOf(pick(fed, names)));
  const settings = names.map((name) =>
    fed[name].map((x) => ({ shape: x.shape, dtype: x.dtype, values: [...x.dataSync()] })),
  );
  const others = Object.fromEntries(Object.entries(fed).filter(([name]) => !names.includes(name)));
  const run = async () => {
    const copies = settings.map((list) => list.map((x) => makeTensor(x.values, x.shape, x.dtype)));
    const constants = Object.fromEntries(names.map((name, index) => [name, copies[index]]));
    let results: TensorMap = {};
    try {
      results = await runPart(executor, part, context, { ...others, ...constants });
      return results;
    } finally {
      const kept = tensorsOf(results);
      for (const tensor of tensorsOf(constants)) if (!kept.includes(tensor)) tensor.dispose();
    }
  };
  return replayer.call(run, [others, settings, part.key]) as TensorMap | Promise<TensorMap>;
}
