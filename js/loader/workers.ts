import { nodeProcess } from './host.js';

/** What a worker needs to enter `tfx_thread_main`. */
export interface Assignment {
  module: WebAssembly.Module;
  memory: WebAssembly.Memory;
  thread: number;
  stack: number;
}

export interface PoolWorker {
  /** Settles once the worker's script runs, or cannot. */
  readonly booted: Promise<unknown>;
  /** Settles once the worker serves the pool. From then on it keeps no process alive. */
  assign(assignment: Assignment): Promise<void>;
  terminate(): void;
}

/** Text rather than a function or a file, so that no bundler rewrites or loses it. */
const serve = `async function serve({ module, memory, thread, stack }, reply) {
  const { exports } = await WebAssembly.instantiate(module, { env: { memory } });
  exports._emscripten_stack_restore(stack);
  reply();
  try {
    exports.tfx_thread_main(thread);
  } catch {
    exports.tfx_thread_trapped();
  }
}`;

const nodeScript = `${serve}
const { parentPort } = require('node:worker_threads');
const reply = () => parentPort.postMessage(0);
parentPort.once('message', (assignment) => serve(assignment, reply));
reply();`;

const webScript = `${serve}
const reply = () => postMessage(0);
onmessage = ({ data }) => serve(data, reply).then(() => close(), reportError);
reply();`;

const replyTimeoutMs = 10_000;

/** Waits for the reply that `listen` reports. A worker that is refused may never say so. */
function nextReply(listen: (reply: () => void, fail: (error: unknown) => void) => void) {
  let timer: ReturnType<typeof setTimeout>;
  return new Promise<void>((resolve, reject) => {
    timer = setTimeout(() => reject(new Error('a worker did not answer')), replyTimeoutMs);
    listen(resolve, reject);
  }).finally(() => clearTimeout(timer));
}

function spawnInNode(node: NodeJS.Process): PoolWorker {
  const { Worker } = node.getBuiltinModule('node:worker_threads');
  // The host's preloaded modules and loaders have no business in a worker.
  const worker = new Worker(nodeScript, { eval: true, execArgv: [], env: {} });
  const reply = () =>
    nextReply((done, fail) => worker.once('message', done).once('error', fail).once('exit', fail));
  return {
    booted: reply(),
    async assign(assignment) {
      worker.postMessage(assignment);
      await reply();
      worker.unref();
    },
    terminate: () => worker.terminate(),
  };
}

function spawnOnWeb(): PoolWorker {
  const url = URL.createObjectURL(new Blob([webScript], { type: 'text/javascript' }));
  const worker = new Worker(url);
  const reply = () =>
    nextReply((done, fail) => {
      worker.onmessage = done;
      worker.onerror = (event) => {
        event.preventDefault();
        fail(event);
      };
    });
  return {
    booted: reply().finally(() => URL.revokeObjectURL(url)),
    assign(assignment) {
      worker.postMessage(assignment);
      return reply();
    },
    terminate: () => worker.terminate(),
  };
}

export function spawnWorker(): PoolWorker {
  return nodeProcess ? spawnInNode(nodeProcess) : spawnOnWeb();
}
