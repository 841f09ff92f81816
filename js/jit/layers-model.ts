// A LayersModel runs each batch through one of four private functions, which are replayed here.
// All around them, such as callbacks, shuffling and the checks of the input, stays as it is.
import { engine, type Tensor } from '@tensorflow/tfjs-core';
import type { Compiled } from './built-ins.js';
import { override } from './intercept.js';
import type { Replayer } from './replayer.js';
import { Snapshot } from './snapshot.js';
import type { Target } from './targets.js';

type Tensors = Tensor | Tensor[];
type BatchFunction = (data: Tensor[]) => Tensor[];

/** The members of a LayersModel that are used here. */
interface LayersModel extends Compiled {
  predictLoop(inputs: Tensors, batchSize?: number, verbose?: boolean): Tensors;
  execute(inputs: unknown, outputs: unknown): unknown;
  makeTrainFunction(): BatchFunction;
  makeTestFunction(): void;
  testFunction: BatchFunction;
  /** A Sequential hands its work to this model, which each `build` replaces. */
  model?: LayersModel | null;
  build(...args: unknown[]): void;
}

const defaultBatchSize = 32;

export const isLayersModel = (model: object): model is LayersModel =>
  'predictLoop' in model && 'makeTrainFunction' in model;

function rowsOf(x: Tensor, start: number, count: number): Tensor {
  const begin = x.shape.map((_, axis) => (axis === 0 ? start : 0));
  return engine().runKernel('Slice', { x }, { begin, size: [count, ...x.shape.slice(1)] });
}

/** One recording then serves any number of samples. */
function predictInBatches(predict: (batch: Tensor[]) => Tensors, inputs: Tensor[], size: number) {
  const [samples] = inputs[0].shape;
  const batches: Tensor[][] = [];
  for (let start = 0; start < samples; start += size) {
    const count = Math.min(size, samples - start);
    batches.push([engine().tidy(() => predict(inputs.map((x) => rowsOf(x, start, count))))].flat());
  }
  const outputs = batches[0].map((_, output) => {
    const parts = batches.map((batch) => batch[output]);
    return engine().runKernel('Concat', parts as never, { axis: 0 }) as Tensor;
  });
  return outputs.length === 1 ? outputs[0] : outputs;
}

const replaying =
  (replayer: Replayer, fn: BatchFunction): BatchFunction =>
  (data) =>
    replayer.call(() => fn(data), data) as Tensor[];

function patchFunctional(model: LayersModel, target: Target): void {
  const predicting = target.add(() => new Snapshot(model));
  const [training, testing] = [0, 1].map(() => target.add(() => new Snapshot(model, model)));

  override(model, 'predictLoop', (predictLoop, inputs, batchSize = defaultBatchSize, verbose) => {
    const list = [inputs].flat();
    const [samples] = list[0].shape;
    const isRegular = samples > 0 && list.every(({ shape }) => shape[0] === samples);
    if (verbose || !isRegular) return predictLoop(inputs, batchSize, verbose);
    const predict = (batch: Tensor[]) =>
      predicting.call(() => predictLoop(batch, batch[0].shape[0]), batch) as Tensors;
    if (samples <= batchSize) return predict(list);
    return engine().tidy(() => predictInBatches(predict, list, batchSize));
  });
  override(model, 'makeTrainFunction', (make) => replaying(training, make()));
  override(model, 'makeTestFunction', (make) => {
    make();
    model.testFunction = replaying(testing, model.testFunction);
  });
}

export function patchLayersModel(model: LayersModel, target: Target): void {
  const executing = target.add(() => new Snapshot(model));
  override(model, 'execute', (execute, ...args) => executing.call(() => execute(...args), args));
  if (!('add' in model && 'pop' in model)) {
    patchFunctional(model, target);
    return;
  }
  const patchInner = () => {
    target.disposeRecordings();
    if (model.model) patchFunctional(model.model, target);
  };
  patchInner();
  override(model, 'build', (build, ...args) => {
    build(...args);
    patchInner();
  });
}
