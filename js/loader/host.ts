/**
 * All that differs between hosts: Node, Bun, Deno, pages, workers, edge runtimes and test runners.
 * A host may lack a function, replace it with one that throws, or deny it by a permission. So every
 * question here has an answer for a host that refuses it.
 */

function unlessRefused<T>(ask: () => T): T | undefined {
  try {
    return ask();
  } catch {
    return undefined;
  }
}

interface NodeModules {
  async_hooks: typeof import('node:async_hooks');
  fs: typeof import('node:fs');
  os: typeof import('node:os');
  path: typeof import('node:path');
  perf_hooks: typeof import('node:perf_hooks');
  timers: typeof import('node:timers');
  'timers/promises': typeof import('node:timers/promises');
  url: typeof import('node:url');
  vm: typeof import('node:vm');
  worker_threads: typeof import('node:worker_threads');
}

/** One of Node's modules, reached in a way that no bundler follows. Edge runtimes have a few. */
export function nodeModule<Name extends keyof NodeModules>(name: Name) {
  const module = unlessRefused(() => globalThis.process.getBuiltinModule(`node:${name}`));
  return module as NodeModules[Name] | undefined;
}

export const isNodeTooOld = () =>
  globalThis.process?.versions?.node !== undefined && !globalThis.process.getBuiltinModule;

/** Its SIMD is reported to give wrong results. Every browser on iOS 16.4 has its engine. */
export const inSafari16Point4 = () =>
  /Version\/16\.4\b.* Safari|OS 16_4/.test(globalThis.navigator?.userAgent);

export const inServiceWorker = () => 'ServiceWorkerGlobalScope' in globalThis;

const inWorkerd = () => 'WebSocketPair' in globalThis;

/** Whether this code runs in a realm other than Node's own, as jest makes for each test file. */
export function inSandbox(): boolean {
  const path = nodeModule('path');
  return path !== undefined && !(path.join instanceof Function);
}

// The machine

/** Deno would stop and ask its user about a permission that has not been given. */
function ifPermitted<T>(permission: object, ask: () => T): T | undefined {
  return unlessRefused(() => {
    const state = Reflect.get(globalThis, 'Deno')?.permissions.querySync(permission).state;
    return state === 'prompt' ? undefined : ask();
  });
}

export const environmentVariable = (variable: string) =>
  ifPermitted({ name: 'env', variable }, () => globalThis.process.env[variable]);

/** A file that is missing or hidden reads as empty. */
export const readSystemFile = (path: string) =>
  ifPermitted({ name: 'read', path }, () => nodeModule('fs')?.readFileSync(path, 'utf8')) ?? '';

export const containerMemoryBytes = () =>
  ifPermitted({ name: 'sys' }, () => globalThis.process.constrainedMemory()) || Infinity;

export const coreCount = () =>
  unlessRefused(() => nodeModule('os')?.availableParallelism()) ??
  globalThis.navigator?.hardwareConcurrency ??
  1;

// Threads

/** The modules that start a worker in Node, where the host has them all. */
export function nodeWorkerModules() {
  const threads = nodeModule('worker_threads');
  const vm = nodeModule('vm');
  const asyncHooks = nodeModule('async_hooks');
  return threads && vm && asyncHooks && { threads, vm, asyncHooks };
}

export const canShareMemory = () =>
  !inWorkerd() && (nodeWorkerModules() !== undefined || globalThis.crossOriginIsolated === true);

/** A browser's main thread is not allowed to sleep. */
export const mayBlock = () =>
  unlessRefused(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 1, 0)) !==
  undefined;

// The clock and the event loop, in forms that neither a hidden tab nor fake timers can stop

const clock = nodeModule('perf_hooks')?.performance ?? globalThis.performance ?? Date;

export const now: () => number = clock.now.bind(clock);

/** Fake timers replace every other way to an immediate, even inside Node's modules. */
const nodeScheduler = nodeModule('timers/promises')?.scheduler;
const nodeSetTimeout = nodeModule('timers')?.setTimeout;

let channel: MessageChannel | undefined;
const posted: (() => void)[] = [];

/** The port listens only while a callback waits, as a listening port can keep a process alive. */
function afterMessage(callback: () => void): MessageChannel {
  channel ??= new MessageChannel();
  const { port1, port2 } = channel;
  posted.push(callback);
  port1.onmessage = () => {
    if (posted.length === 1) port1.onmessage = null;
    posted.shift()?.();
  };
  port2.postMessage(0);
  return channel;
}

/** Returns undefined if the host refuses. workerd's messages give other requests no turn. */
const afterMessageOrTimer = (callback: () => void) =>
  (inWorkerd() ? undefined : unlessRefused(() => afterMessage(callback))) ??
  unlessRefused(() => setTimeout(callback));

/**
 * Calls back as soon as the event loop has had a turn. A Cloudflare Worker grants no turn while it
 * starts up, and the callback is then a microtask. It drops the turns of a request that has ended.
 */
export function afterTurn(callback: () => void): void {
  if (unlessRefused(() => nodeScheduler?.yield().then(callback, callback))) return;
  if (afterMessageOrTimer(callback) === undefined) Promise.resolve().then(callback);
}

/** The same, but it never calls back if the process ends first, or if the host grants no turn. */
export function afterTurnUnlessDone(callback: () => void): void {
  // An immediate that is not referenced would wait for whatever event comes next.
  if (nodeSetTimeout) unlessRefused(() => nodeSetTimeout(callback).unref());
  else afterMessageOrTimer(callback);
}
