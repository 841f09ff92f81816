import { tasks } from './tasks.js';

/** Runs commands in a new worker. Closing it ends the computation, and the worker's threads too. */
export function inWorker() {
  const worker = new Worker('worker.js', { type: 'module' });
  const call = (message, onProgress) =>
    new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => {
        if ('progress' in data) return onProgress(data.progress);
        port1.close();
        if ('error' in data) reject(new Error(data.error));
        else resolve(data.value);
      };
      worker.onerror = (event) => reject(new Error(event.message ?? 'worker.js did not load'));
      worker.postMessage(message, [port2]);
    });
  return { call, close: () => worker.terminate() };
}

let pageCommands;
let importCount = 0;

/** Runs commands on the page's own thread. */
export function onPage() {
  async function call([command, ...args], onProgress) {
    // A browser remembers an import that failed, so each attempt needs an address of its own.
    pageCommands ??= await import(new URL(`commands.js?${++importCount}`, location.href).href);
    // The caller has just spent part of a frame on the camera's picture, so that frame goes first.
    await new Promise((resolve) => setTimeout(resolve));
    return pageCommands[command](...args, onProgress);
  }
  return { call, close() {} };
}

export const threadCount = (threads) => `${threads} ${threads === 1 ? 'thread' : 'threads'}`;

/** A backend that starts when it is needed, and again after a failure or a cancellation. */
export class Engine {
  #connect;
  #connection;
  #loadedTasks = new Set();

  /** `connect` is `inWorker` or `onPage`. Without `wantedThreads` the backend picks the count. */
  constructor(backend, connect, wantedThreads) {
    Object.assign(this, { backend, wantedThreads });
    this.#connect = connect;
  }

  /** Starts the backend and loads the task's model, unless that is done. */
  async prepare(activity, task) {
    if (!this.#connection) {
      const command = ['start', this.backend, this.wantedThreads];
      // A browser does not tell how far a script has arrived, so slow cannot be told from hung.
      const options = { ifSilent: 'warn' };
      const started = await this.#call(activity, `Starting ${this.backend}`, command, options);
      this.threads = started.threads;
      this.description = `${started.variant} · ${threadCount(started.threads)}`;
    }
    if (!this.#loadedTasks.has(task)) {
      const description = `Loading ${tasks[task].model} for ${this.backend}`;
      await this.#call(activity, description, ['load', task], { ifSilent: 'fail' });
      this.#loadedTasks.add(task);
    }
  }

  /** Gives the `result`, and the `ms` that it took from the upload to the read. */
  infer(activity, task, image, options) {
    const description = `Running ${tasks[task].model} on ${this.backend}`;
    return this.#call(activity, description, ['infer', task, image], options);
  }

  stop() {
    this.#connection?.close();
    this.#connection = undefined;
    this.#loadedTasks.clear();
  }

  #call(activity, description, command, options) {
    const work = (onProgress) => {
      this.#connection ??= this.#connect();
      return this.#connection.call(command, onProgress);
    };
    return activity.step(description, work, { ...options, abandon: () => this.stop() });
  }
}
