import { nodeWorkerModules } from './host.js';

type WorkerModules = NonNullable<ReturnType<typeof nodeWorkerModules>>;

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
  /**
   * Settles once the worker serves the pool. It then ends by itself when this thread drops the
   * memory, as a test runner does after each file. It need not have booted.
   */
  assign(assignment: Assignment): Promise<unknown>;
  /** From now on the worker keeps no process alive. */
  unref(): void;
  terminate(): void;
}

/** Text rather than a function or a file, so that no bundler rewrites or loses it. */
const serve = `async function serve({ module, memory, thread, stack }, reply) {
  const imports = { env: { memory }, host: { now: () => performance.now() } };
  let { exports } = await WebAssembly.instantiate(module, imports);
  exports._emscripten_stack_restore(stack);
  reply();
  try {
    while (exports.tfx_thread_main(thread)) {
      ({ exports } = new WebAssembly.Instance(module, imports));
      exports._emscripten_stack_restore(stack);
    }
  } catch {
    exports.tfx_thread_trapped();
  }
}`;

const nodeScript = `${serve}
const { parentPort } = require('node:worker_threads');
const reply = () => parentPort.postMessage(0);
parentPort.once('message', (assignment) => serve(assignment, reply));
reply();`;

/** A rejection alone would not reach the page, and Firefox has `reportError` only from version 93. */
const webScript = `${serve}
const reply = () => postMessage(0);
const fail = (error) => setTimeout(() => { throw error; });
onmessage = ({ data }) => serve(data, reply).then(() => close(), fail);
reply();`;

const replyTimeoutMs = 10_000;

/** Waits for workers' replies. A worker that is refused may never say so. */
export function inTime(replies: Promise<unknown>[]): Promise<unknown> {
  let timer: ReturnType<typeof setTimeout>;
  return new Promise((resolve, reject) => {
    timer = setTimeout(() => reject(new Error('a worker did not answer')), replyTimeoutMs);
    Promise.all(replies).then(resolve, reject);
  }).finally(() => clearTimeout(timer));
}

/** A worker's two replies: that it has booted, and that it serves. Nobody has to wait for them. */
function expectReplies() {
  const waiting: { resolve(value: unknown): void; reject(error: unknown): void }[] = [];
  const [booted, serving] = [0, 1].map(() => {
    const reply = new Promise((resolve, reject) => waiting.push({ resolve, reject }));
    reply.catch(() => {});
    return reply;
  });
  const onReply = () => waiting.shift()?.resolve(undefined);
  const onFailure = (error: unknown) => {
    for (const { reject } of waiting.splice(0)) reject(error);
  };
  return { booted, serving, onReply, onFailure };
}

/**
 * Node keeps a running worker's listeners alive, and with any function its realm's globals, where
 * tfjs keeps its backends. Test runners give each file a realm. So the listeners that stay are made
 * in Node's own realm, from this text, and hold the caller's only weakly.
 */
const superviseInNode = `(worker, replies) => {
  const weakReplies = new WeakRef(replies);
  const onFailure = (error) => weakReplies.deref()?.onFailure(error);
  worker.on('message', () => weakReplies.deref()?.onReply());
  worker.on('error', onFailure).on('exit', onFailure);
  return (worker.terminator = new FinalizationRegistry(() => worker.terminate()));
}`;

/**
 * A worker would keep the stores of every AsyncLocalStorage for its whole life, and jest's store
 * leads to the test file's realm. Node has no call that leaves them all, so this empties a scope.
 */
function outsideAsyncContext<T>(node: WorkerModules, work: () => T): T {
  const scope = new node.asyncHooks.AsyncResource('XNNPACK_POOL');
  for (const key of Object.getOwnPropertySymbols(scope)) {
    if (typeof Reflect.get(scope, key) === 'object') Reflect.set(scope, key, undefined);
  }
  return scope.runInAsyncScope(work);
}

function spawnInNode(node: WorkerModules): PoolWorker {
  const { Worker } = node.threads;
  const supervise = node.vm.runInThisContext(superviseInNode);
  const options = {
    eval: true,
    // The host's preloaded modules and loaders have no business in a worker.
    execArgv: [],
    env: {},
    // It compiles next to no JavaScript, for which V8 would reserve 512 MB of addresses.
    resourceLimits: { codeRangeSizeMb: 16 },
  };
  const worker = outsideAsyncContext(node, () => new Worker(nodeScript, options));
  const replies = expectReplies();
  const terminator: FinalizationRegistry<void> = supervise(worker, replies);
  return {
    booted: replies.booted,
    assign(assignment) {
      terminator.register(assignment.memory);
      worker.postMessage(assignment);
      return replies.serving;
    },
    unref: () => worker.unref(),
    terminate: () => worker.terminate(),
  };
}

/** Made on first use, as edge runtimes have neither workers nor this class. */
let terminatorOnWeb: FinalizationRegistry<Worker> | undefined;

const terminateOnWeb = (worker: Worker) => worker.terminate();

function spawnOnWeb(): PoolWorker {
  const url = URL.createObjectURL(new Blob([webScript], { type: 'text/javascript' }));
  const worker = new Worker(url);
  const { booted, serving, onReply, onFailure } = expectReplies();
  const revoke = () => URL.revokeObjectURL(url);
  booted.then(revoke, revoke);
  worker.onmessage = onReply;
  worker.onerror = (event) => {
    event.preventDefault();
    onFailure(event);
  };
  return {
    booted,
    assign(assignment) {
      terminatorOnWeb ??= new FinalizationRegistry(terminateOnWeb);
      terminatorOnWeb.register(assignment.memory, worker);
      worker.postMessage(assignment);
      return serving;
    },
    unref() {},
    terminate: () => worker.terminate(),
  };
}

export function spawnWorker(): PoolWorker {
  const node = nodeWorkerModules();
  return node ? spawnInNode(node) : spawnOnWeb();
}
