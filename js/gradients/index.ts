// Gradients that take the place of those of TensorFlow.js, where they err, refuse or waste memory.
//
// TensorFlow.js has one registry for all backends, and fills it again whenever tfjs-layers is
// imported. So ours is registered for one call at a time: after our kernel has run, and until the
// engine has read it for its tape. Other backends never see it, whatever the order of imports.
import {
  engine,
  env,
  type GradConfig,
  type GradFunc,
  getGradient,
  type KernelConfig,
  OP_SCOPE_SUFFIX,
  registerGradient,
  type TensorInfo,
  unregisterGradient,
} from '@tensorflow/tfjs-core';
import { elementwiseGradients } from './elementwise.js';
import type { Backward, Gradient, Gradients } from './gradient.js';
import { layoutGradients } from './layout.js';
import {
  fusedConv2dGradient,
  fusedDepthwiseGradient,
  fusedMatMulGradient,
  productGradients,
} from './products.js';
import { reductionGradients, softmaxCrossEntropyGradient } from './reductions.js';

const kernelGradients: Gradients = {
  ...elementwiseGradients,
  ...reductionGradients,
  ...layoutGradients,
  ...productGradients,
};

/**
 * Ops that bring a gradient of their own through tf.customGrad, by the last kernel that they run.
 * The engine prefers one that is registered under the name of the op's scope, which lies `depth`
 * scopes from the innermost while that kernel runs.
 */
const opGradients: Record<string, { op: string; depth: number; gradient: Gradient }> = {
  FusedConv2D: { op: 'fusedConv2d', depth: 1, gradient: fusedConv2dGradient },
  FusedDepthwiseConv2D: { op: 'fusedDepthwiseConv2d', depth: 1, gradient: fusedDepthwiseGradient },
  _FusedMatMul: { op: 'fusedMatMul', depth: 1, gradient: fusedMatMulGradient },
  Sum: { op: 'softmaxCrossEntropy', depth: 2, gradient: softmaxCrossEntropyGradient },
};

/** TensorFlow.js registers all its gradients at once, and this one last. Nobody has a reason to replace it. */
const witness = 'ZerosLike';

/** What TensorFlow.js registered. Anything that is registered later is the app's own, and stays. */
const stock = new Map<string, GradConfig | undefined>();

function noteStock(): void {
  if (getGradient(witness) === stock.get(witness)) return;
  for (const name of [witness, ...Object.keys(kernelGradients)]) stock.set(name, getGradient(name));
}

/** They may come after this import, and an app may then replace one at once. */
function noteStockAsItComes(): void {
  const registry: Map<string, GradConfig> = env().global._tfGlobals.get('gradRegistry');
  const set = registry.set.bind(registry);
  registry.set = (name, config) => {
    set(name, config);
    if (name === witness) noteStock();
    return registry;
  };
}

noteStock();
noteStockAsItComes();

/** Puts back what ours has displaced, if the engine has not read it yet. */
let withdraw: (() => void) | undefined;

function registerOnce(kernelName: string, backward: Backward | undefined): void {
  const displaced = getGradient(kernelName);
  if (!backward || displaced !== stock.get(kernelName)) return;
  // In debug mode the registry warns of each replacement.
  if (displaced) unregisterGradient(kernelName);
  withdraw = () => {
    withdraw = undefined;
    unregisterGradient(kernelName);
    if (displaced) registerGradient(displaced);
  };
  registerGradient({
    kernelName,
    inputsToSave: backward.inputsToSave,
    outputsToSave: backward.outputsToSave,
    get gradFunc() {
      withdraw?.();
      return backward.gradFunc as GradFunc;
    },
  });
}

/** Gives a kernel its gradient, if the tables have one. */
export function withGradient(config: KernelConfig): KernelConfig {
  const { kernelName, kernelFunc } = config;
  const [ofKernel, ofOp] = [kernelGradients[kernelName], opGradients[kernelName]];
  if (!ofKernel && !ofOp) return config;
  return {
    ...config,
    kernelFunc(call) {
      const result = kernelFunc(call);
      const { gradientDepth, kernelDepth, scopeStack } = engine().state;
      if (gradientDepth === 0) return result;
      withdraw?.();
      const [inputs, attrs] = [call.inputs as Record<string, TensorInfo>, call.attrs as never];
      if (kernelDepth === 1) {
        registerOnce(kernelName, ofKernel?.(inputs, attrs));
      } else if (kernelDepth === 2 && ofOp) {
        const scope = ofOp.op + OP_SCOPE_SUFFIX;
        const isInOp = scopeStack[scopeStack.length - 1 - ofOp.depth]?.name === scope;
        if (isInOp) registerOnce(scope, ofOp.gradient(inputs, attrs));
      }
      return result;
    },
  };
}
