import { type Backend, env, type InferenceSession } from 'onnxruntime-common';
import { Option, TileWidth } from '../../../js/generated/backend.js';
import type { BinaryName } from '../../../js/loader/binary.js';
import { readEmbedded } from '../../../js/loader/embedded.js';
import { favoursLargeTiles } from '../../../js/loader/features.js';
import { startInstance } from '../../../js/loader/start.js';
import { type ExternalData, readModel } from '../../../js/onnx/file/source.js';
import { joined } from '../../../js/onnx/file/tensors.js';
import { Model } from '../../../js/onnx/model.js';
import { Runtime } from '../../../js/runtime/runtime.js';
import { Scheduler } from '../../../js/runtime/scheduler.js';
import { Session } from './session.js';

export interface Engine {
  readonly runtime: Runtime;
  readonly scheduler: Scheduler;
}

/** The build compresses a binary before it writes it as text, which a server compresses badly. */
async function readBinary(name: BinaryName): Promise<Uint8Array> {
  // A Response would do this in one line, but Node takes 50 ms to load that class.
  const { readable, writable } = new DecompressionStream('gzip');
  const [writer, reader] = [writable.getWriter(), readable.getReader()];
  const compressed = (await readEmbedded(name)) as Uint8Array<ArrayBuffer>;
  const chunks: Uint8Array[] = [];
  const readAll = async () => {
    for (let next = await reader.read(); !next.done; next = await reader.read())
      chunks.push(next.value);
  };
  await Promise.all([writer.write(compressed), writer.close(), readAll()]);
  return joined(chunks);
}

async function start(): Promise<Engine> {
  const { numThreads, simd } = env.wasm;
  const instance = await startInstance(readBinary, {
    threads: Number(numThreads) >= 1 ? numThreads : undefined,
    relaxedSimd: simd === false || simd === 'fixed' ? false : undefined,
  });
  // As in onnxruntime-web, the setting then tells how many threads really started.
  env.wasm.numThreads = instance.threads;
  const runtime = new Runtime(instance);
  runtime.setOption(Option.largeTiles, Number(favoursLargeTiles()));
  runtime.setOption(Option.tileWidth, TileWidth.timedWidth);
  const always = () => true;
  return { runtime, scheduler: new Scheduler(runtime, { isEnabled: always, mayYield: always }) };
}

let starting: Promise<Engine> | undefined;

/** A start that failed is tried again by the next session. */
function engine(): Promise<Engine> {
  starting ??= start().catch((error: Error) => {
    starting = undefined;
    throw new Error(`onnxruntime-xnnpack could not start: ${error.message}`);
  });
  return starting;
}

/** `engine` is no API. Tests and benchmarks reach the runtime through it. */
export const backend: Backend & { engine: typeof engine } = {
  engine,
  // The binary starts with the first session instead, while its file is being read.
  init: async () => {},
  async createInferenceSessionHandler(source, options: InferenceSession.SessionOptions = {}) {
    const externalData = options.externalData as ExternalData[] | undefined;
    const [proto, started] = await Promise.all([readModel(source, externalData), engine()]);
    return new Session(new Model(started.runtime, proto), started.scheduler);
  },
};
