// The entry point 'tfjs-backend-xnnpack/onnx': ONNX models on this backend's own tensors.
import * as tf from '@tensorflow/tfjs-core';
import { Fn } from './generated/ops.js';
import { version } from './generated/version.js';
import { type ExternalData, type FileSource, readModel } from './onnx/file/source.js';
import { checkFeed, type TensorInfo } from './onnx/graph/signature.js';
import { finish, finishNow, Model } from './onnx/model.js';
import type { Tensor, Work } from './onnx/run/values.js';
import { byteRanges, dtypeOf } from './onnx/types.js';
import * as ops from './ops/index.js';
import type { Context } from './tfjs/context.js';

export interface OnnxLoadOptions {
  /** The files of weights that are not beside the model, as for onnxruntime. */
  externalData?: readonly ExternalData[];
}

type Inputs = tf.Tensor | tf.Tensor[] | tf.NamedTensorMap;

/** A model with one output gives a tensor. One with more gives a list, in the order of `outputs`. */
export interface OnnxModel extends tf.InferenceModel {
  /** An axis of any length is -1. Integers of every width are int32. */
  readonly inputs: tf.ModelTensorInfo[];
  readonly outputs: tf.ModelTensorInfo[];
  predict(inputs: Inputs): tf.Tensor | tf.Tensor[];
  /** Computes only the outputs that are named. */
  execute(inputs: Inputs, outputs?: string | string[]): tf.Tensor | tf.Tensor[];
  /** The same, but it lets the event loop turn wherever the model has to wait for a value. */
  executeAsync(inputs: Inputs, outputs?: string | string[]): Promise<tf.Tensor | tf.Tensor[]>;
  dispose(): void;
}

type Backend = tf.KernelBackend & { readonly context: Context };

const backendName = 'wasm';

const isOurs = (backend?: tf.KernelBackend): backend is Backend =>
  (backend as Backend | undefined)?.context?.xnnpackVersion === version;

/** Starts the backend if need be, and leaves the choice of the active one as it was. */
async function startedBackend(): Promise<Backend> {
  // tfjs-node-xnnpack runs it under another name.
  const inUse = tf.engine().registry[tf.getBackend()];
  if (isOurs(inUse)) return inUse;
  if (!tf.findBackendFactory(backendName)) await import('./index.js');
  const active = tf.getBackend();
  if (active !== backendName) {
    if (!(await tf.setBackend(backendName))) throw new Error("the 'wasm' backend did not start");
    if (active) await tf.setBackend(active);
  }
  await tf.ready();
  const backend = tf.findBackend(backendName);
  if (isOurs(backend)) return backend;
  throw new Error(
    `the 'wasm' backend is another package's or version's. Import tfjs-backend-xnnpack ${version} after it`,
  );
}

const infoFor = ({ name, type, shape }: TensorInfo): tf.ModelTensorInfo => ({
  name,
  dtype: dtypeOf(type),
  shape: shape?.map((length) => (typeof length === 'string' ? -1 : length)),
});

function inOrder(inputs: Inputs, infos: readonly TensorInfo[]): tf.Tensor[] {
  const names = infos.map(({ name }) => name);
  const list = inputs instanceof tf.Tensor ? [inputs] : inputs;
  const count = Object.keys(list ?? {}).length;
  const tensors = Array.isArray(list) ? list : names.map((name) => list?.[name]);
  if (count !== names.length || !tensors.every((tensor) => tensor instanceof tf.Tensor)) {
    throw new Error(`the model takes a tensor for each of its inputs: ${names.join(', ')}`);
  }
  for (const [index, { dtype, shape, isDisposed }] of tensors.entries()) {
    const info = infos[index];
    if (isDisposed) throw new Error(`the input '${info.name}' has been disposed`);
    checkFeed({ ...info, type: dtypeOf(info.type) }, dtype, shape);
  }
  return tensors;
}

function onBackend(model: Model, backend: Backend): OnnxModel {
  const { context } = backend;
  const { runtime, store, scheduler } = context;
  const { signature } = model;

  /** Runs ops as a kernel does. The caller releases the id. */
  function idOf(compute: () => ops.Operand): number {
    const mark = context.begin();
    try {
      return runtime.retain(store.get(compute().dataId).id);
    } finally {
      context.discard(mark);
    }
  }

  function feedOf(tensor: tf.Tensor, { type }: TensorInfo): Tensor {
    const entry = store.get(tensor.dataId);
    // `jit` cannot see the model's ops, and a read makes it run the caller plainly.
    store.observer?.read(entry);
    store.lateChecks.verify(entry);
    // Pixels, and data from another backend, may be stored in a narrower dtype.
    const widened = () => ops.apply(context, Fn.copy, [tensor], tensor.dtype);
    const id = entry.dtype === tensor.dtype ? runtime.retain(entry.id) : idOf(widened);
    return { id, shape: tensor.shape, type };
  }

  /** An int32 can hold more than the 8 bits that it stands for. */
  function countOutside(tensor: tf.Tensor, [least, most]: number[]): number {
    return idOf(() => {
      const clamped = ops.clamp(context, tensor, least, most);
      return ops.sum(
        context,
        ops.apply(context, Fn.notEqualInt, [tensor, clamped], 'bool'),
        undefined,
      );
    });
  }

  function* run(inputs: Inputs, outputs?: string | string[]): Work<Tensor[]> {
    if (!runtime.isRunning) throw new Error('the backend that held this model has been removed');
    const names = signature.outputs.map(({ name }) => name);
    const places = [outputs ?? names].flat().map((name) => {
      if (!names.includes(name)) throw new Error(`the model has no output '${name}'`);
      return names.indexOf(name);
    });
    const feeds: Tensor[] = [];
    const counts = new Map<TensorInfo, number>();
    try {
      for (const [index, tensor] of inOrder(inputs, signature.inputs).entries()) {
        const info = signature.inputs[index];
        feeds.push(feedOf(tensor, info));
        const range = byteRanges[info.type];
        if (range) counts.set(info, countOutside(tensor, range));
      }
      for (const [{ name, type }, id] of counts) {
        yield id;
        if (runtime.read(id, 0, 1, 'int32')[0] !== 0)
          throw new Error(`the input '${name}' has values that do not fit ${type}`);
      }
    } catch (error) {
      for (const { id } of feeds) runtime.release(id);
      throw error;
    } finally {
      for (const id of counts.values()) runtime.release(id);
    }
    context.begin();
    return yield* model.run(feeds, places);
  }

  function toTensors(results: Tensor[]): tf.Tensor | tf.Tensor[] {
    const tensors = results.map(({ id, shape, type }) => {
      const dtype = dtypeOf(type);
      const dataId = store.add(dtype, tf.util.sizeFromShape(shape), id);
      return tf.engine().makeTensorFromTensorInfo({ dataId, shape: [...shape], dtype }, backend);
    });
    return tensors.length === 1 ? tensors[0] : tensors;
  }

  const execute: OnnxModel['execute'] = (...args) => toTensors(finishNow(runtime, run(...args)));
  return {
    inputs: signature.inputs.map(infoFor),
    outputs: signature.outputs.map(infoFor),
    predict: (inputs) => execute(inputs),
    execute,
    executeAsync: async (...args) => toTensors(await finish(scheduler, run(...args))),
    dispose: () => runtime.isRunning && model.dispose(),
  };
}

/** Loads a `.onnx` file from its bytes, its URL or, in Node, its path. */
export async function loadOnnxModel(
  source: FileSource,
  options: OnnxLoadOptions = {},
): Promise<OnnxModel> {
  const [proto, backend] = await Promise.all([
    readModel(source, options.externalData),
    startedBackend(),
  ]);
  return onBackend(new Model(backend.context.runtime, proto), backend);
}
