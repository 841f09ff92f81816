// Names ops after their layers or nodes, for the timed plans that WASM_PRINT_PLAN can ask for.
import type { GraphExecutor, GraphNode } from './graph.js';
import { listen } from './intercept.js';

/** Gives a name, or none, to the ops since its last call. */
export type NameOps = (name?: string) => void;

export const listenToLayers = (layers: readonly object[], nameOps: NameOps) =>
  layers.map((layer) =>
    listen(
      layer,
      'apply',
      () => nameOps(),
      () => nameOps(Reflect.get(layer, 'name')),
    ),
  );

/** After each node, the executor calls one of these two to dispose its inputs. */
export const listenToNodes = (executor: GraphExecutor, nameOps: NameOps) =>
  ['checkTensorForDisposal', 'checkTensorForDisposalWithNodeLiveUntilInfo'].map((method) =>
    listen(executor, method, (_, node: string | GraphNode) =>
      nameOps(typeof node === 'string' ? node : node.name),
    ),
  );
