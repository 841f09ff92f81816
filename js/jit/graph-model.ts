// A GraphModel's executor is patched: `execute` replays the whole graph, and `executeAsync` its
// static parts.
import { env, type Tensor } from '@tensorflow/tfjs-core';
import { currentContext, whyCallsRunPlainly } from './backend-state.js';
import {
  type ExecutionContext,
  type GraphExecutor,
  type NamedTensors,
  parseName,
  type TensorMap,
} from './graph.js';
import { pick, replayPart, runPart, tensorsOf, whenComputed } from './graph-part.js';
import { type Split, splitGraph } from './graph-split.js';
import { override } from './intercept.js';
import type { Replayer } from './replayer.js';
import type { State } from './snapshot.js';
import { listenToNodes, type NameOps } from './step-names.js';
import type { Target } from './targets.js';

interface GraphModel {
  /** Each `load` replaces it. */
  executor?: GraphExecutor;
  execute(...args: unknown[]): unknown;
  executeAsync(...args: unknown[]): unknown;
}

const mostSplits = 16;

export const isGraphModel = (model: object): model is GraphModel =>
  'executeAsync' in model && 'resourceManager' in model;

/** The graph never changes, but a program may replace its weights. */
function stateOf(model: GraphModel, executor: GraphExecutor, reason: string | null): State {
  const { weightMap } = executor;
  const names = Object.keys(weightMap);
  const weights = names.map((name) => weightMap[name][0]);
  const isUnchanged = (name: string, index: number) =>
    weightMap[name]?.[0] === weights[index] && !weights[index].isDisposed;
  const guard = () =>
    model.executor === executor && executor.weightMap === weightMap && names.every(isUnchanged)
      ? null
      : "the model's weights have been replaced";
  const listenForNames = (nameOps: NameOps) => listenToNodes(executor, nameOps);
  return { reason, tensors: new Set(weights), guard, listenForNames };
}

function hasOpsOf(wanted: string, { graph }: GraphExecutor): boolean {
  return [graph, ...Object.values(graph.functions ?? {})].some(({ nodes }) =>
    Object.values(nodes).some(({ category }) => category === wanted),
  );
}

const whyIntermediatesAreKept = () =>
  env().getFlags().KEEP_INTERMEDIATE_TENSORS ? 'the flag KEEP_INTERMEDIATE_TENSORS is set' : null;

/** Makes clones, as the caller may dispose its inputs before the part that reads them runs. */
function clonesByNode(inputs: NamedTensors): TensorMap {
  const tensors: TensorMap = {};
  for (const [inputName, tensor] of Object.entries(inputs)) {
    const [name, index] = parseName(inputName);
    tensors[name] ??= [];
    tensors[name][index] = tensor.clone();
  }
  return tensors;
}

const hasLateCheck = ({ dataId }: Tensor) => currentContext()?.store.lateChecks.of(dataId);

/** Runs a graph with control flow or dynamic shapes part by part. */
class PartRunner {
  private readonly splits = new Map<string, Split>();
  /** One for each place in a split, with loops and branches in the first part, and without. */
  private readonly replayers: [Replayer[], Replayer[]] = [[], []];

  constructor(
    private readonly executor: GraphExecutor,
    private readonly target: Target,
    private readonly takeState: () => State,
  ) {}

  /** Returns null for a call that is left to the executor. */
  run(inputs: NamedTensors, context: ExecutionContext, outputs: string[]) {
    const replaysControlFlow = !this.replayers[0][0]?.hasGivenUp;
    const request = [Object.keys(inputs), outputs, replaysControlFlow] as const;
    const key = JSON.stringify(request);
    if (this.splits.size > mostSplits) this.splits.clear();
    const split = this.splits.get(key) ?? splitGraph(this.executor, ...request);
    if (!split) {
      this.target.reason = 'the graph has a node without inputs that is not fed';
      return null;
    }
    this.splits.set(key, split);
    const tensors = clonesByNode(inputs);
    const replayers = this.replayers[replaysControlFlow ? 0 : 1];
    return this.runParts(split, replayers, context, tensors, outputs).catch((error) => {
      for (const tensor of tensorsOf(tensors)) tensor.dispose();
      throw error;
    });
  }

  /** Adds the results of each part to `tensors`. */
  private async runParts(
    { parts, lastCut }: Split,
    replayers: Replayer[],
    context: ExecutionContext,
    tensors: TensorMap,
    outputs: string[],
  ): Promise<TensorMap> {
    const { executor, target } = this;
    let reason: string | null = null;
    for (const [index, part] of parts.entries()) {
      const fed = pick(tensors, part.givenNames);
      if (part.isStatic) {
        replayers[index] ??= target.add(this.takeState);
        const results = await replayPart(executor, part, context, fed, replayers[index]);
        Object.assign(tensors, results);
        reason ??= target.reason;
        await whenComputed(tensorsOf(results).filter(hasLateCheck));
      } else {
        await whenComputed(tensorsOf(fed));
        Object.assign(tensors, await runPart(executor, part, context, fed));
      }
    }
    if (lastCut) reason ??= `only the graph up to ${lastCut.op} (${lastCut.name}) can be replayed`;
    target.reason = reason;

    const names = outputs.map((name) => parseName(name)[0]);
    const all = { ...pick(executor.weightMap, names), ...tensors };
    const missing = names.find((name) => !all[name]);
    if (missing) throw new Error(`Cannot compute the output ${missing} from these inputs`);
    return all;
  }
}

function patchExecutor(model: GraphModel, executor: GraphExecutor, target: Target): void {
  // An op that a program has registered is JavaScript that may have state of its own.
  const custom = hasOpsOf('custom', executor) ? 'the graph has a custom op' : null;
  const takeState = () => stateOf(model, executor, custom);
  const whole = target.add(takeState);
  override(executor, 'execute', (execute, ...args) => {
    target.reason = whyIntermediatesAreKept();
    if (target.reason) return execute(...args);
    return whole.call(() => execute(...args), args) as Tensor[];
  });

  if (typeof executor.processStack !== 'function') return;
  // The executor finds a table by the id of its handle, which a replay would not keep.
  const tables = hasOpsOf('hash_table', executor) ? 'the graph has a hash table' : null;
  const runner = new PartRunner(executor, target, takeState);
  override(executor, 'executeWithControlFlow', async (execute, ...args) => {
    const [inputs, context, outputs] = args;
    target.reason = whyCallsRunPlainly() ?? custom ?? tables ?? whyIntermediatesAreKept();
    return (!target.reason && runner.run(inputs, context, outputs)) || execute(...args);
  });
}

export function patchGraphModel(model: GraphModel, target: Target): void {
  let patched: GraphExecutor | undefined;
  const patchAndCall = (method: (...args: unknown[]) => unknown, ...args: unknown[]) => {
    const { executor } = model;
    if (executor !== patched && executor?.graph?.nodes && executor.weightMap) {
      patched = executor;
      target.disposeRecordings();
      patchExecutor(model, executor, target);
    }
    return method(...args);
  };
  override(model, 'execute', patchAndCall);
  override(model, 'executeAsync', patchAndCall);
}
