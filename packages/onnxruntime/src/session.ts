import type { InferenceSession, InferenceSessionHandler, SessionHandler } from 'onnxruntime-common';
import { checkFeed, type TensorInfo } from '../../../js/onnx/graph/signature.js';
import { finish, type Model } from '../../../js/onnx/model.js';
import { releaseAll, type Tensor, type Work } from '../../../js/onnx/run/values.js';
import type { Scheduler } from '../../../js/runtime/scheduler.js';
import { Caches } from './caches.js';
import { fromHeap, intoHeap } from './tensors.js';

const metadataOf = ({ name, type, shape = [] }: TensorInfo): InferenceSession.ValueMetadata => ({
  name,
  isTensor: true,
  type,
  shape,
});

/** What onnxruntime-common's InferenceSession calls, once it has checked the names that it was given. */
export class Session implements InferenceSessionHandler {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  private readonly caches: Caches;

  constructor(
    private readonly model: Model,
    private readonly scheduler: Scheduler,
  ) {
    const { inputs, outputs } = model.signature;
    this.caches = new Caches(model.runtime, model.signature);
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map(metadataOf);
    this.outputMetadata = outputs.map(metadataOf);
  }

  run(feeds: SessionHandler.FeedsType, fetches: SessionHandler.FetchesType) {
    return finish(this.scheduler, this.work(feeds, fetches));
  }

  async dispose(): Promise<void> {
    this.caches.close();
    this.model.dispose();
  }

  startProfiling(): void {}

  endProfiling(): void {}

  private *work(
    feeds: SessionHandler.FeedsType,
    fetches: SessionHandler.FetchesType,
  ): Work<SessionHandler.ReturnType> {
    const { model } = this;
    const names = Object.keys(fetches);
    const outputs = yield* model.run(
      this.copyFeeds(feeds),
      names.map((name) => this.outputNames.indexOf(name)),
    );
    try {
      const results: SessionHandler.ReturnType = {};
      for (const [index, name] of names.entries()) {
        yield outputs[index].id;
        model.runtime.compute(outputs[index].id);
        const kept = fetches[name] === null && this.caches.keep(outputs[index]);
        results[name] = kept || fromHeap(model.runtime, outputs[index], name, fetches[name]);
      }
      return results;
    } finally {
      releaseAll(model.runtime, outputs);
      this.caches.trim();
    }
  }

  private copyFeeds(feeds: SessionHandler.FeedsType): Tensor[] {
    const { runtime, signature } = this.model;
    const unknown = Object.keys(feeds).find((name) => !this.inputNames.includes(name));
    if (unknown !== undefined) {
      throw new Error(
        `the model has no input '${unknown}'. It takes ${this.inputNames.join(', ')}`,
      );
    }
    const tensors: Tensor[] = [];
    try {
      for (const info of signature.inputs) {
        const kept = this.caches.find(feeds[info.name]);
        tensors.push(kept ?? intoHeap(runtime, feeds[info.name], info));
        if (kept) checkFeed(info, kept.type, kept.shape);
      }
      return tensors;
    } catch (error) {
      releaseAll(runtime, tensors);
      throw error;
    }
  }
}
