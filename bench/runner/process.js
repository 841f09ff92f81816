import { fork } from 'node:child_process';
import { once } from 'node:events';
import { nodeWithRelaxedSimd } from '../../scripts/lib/toolchain.js';

const [execPath, ...execArgv] = await nodeWithRelaxedSimd();

/** The options with which `fork` starts an entrant, unless a suite gives it another engine. */
export const node = { execPath, execArgv, serialization: 'advanced' };

/** An entrant that runs `workloads/FILE.js`'s export `name`, given `args`, in its own process. */
export function inProcess(contender, workload, engine = node) {
  let child;
  let exited;

  async function ask(command, argument) {
    child.send([command, argument]);
    const [{ value, error }] = await Promise.race([once(child, 'message'), exited]);
    if (error !== undefined) throw new Error(error);
    return value;
  }

  function open(command) {
    child = fork(new URL(contender.script ?? 'child.js', import.meta.url), engine);
    exited = once(child, 'exit').then(([code, signal]) => [
      { error: `the process ended with ${signal ?? code}` },
    ]);
    return ask(command, { contender, workload });
  }

  return {
    label: contender.label,
    start: () => open('start'),
    call: () => open('call'),
    round: (ms) => ask('round', ms),
    finish: () => ask('finish'),
    close() {
      child.kill();
      return exited;
    },
  };
}

/** Returns the result of a workload that does its own timing. */
export function callInProcess(contender, workload, engine) {
  const { call, close } = inProcess(contender, workload, engine);
  return call().finally(close);
}

/** Entrants, under the same names, that all run one workload. */
export const inProcesses = (contenders, workload, engine) =>
  Object.fromEntries(
    Object.entries(contenders).map(([name, contender]) => [
      name,
      inProcess(contender, workload, engine),
    ]),
  );
