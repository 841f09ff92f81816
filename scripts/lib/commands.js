import { spawnSync } from 'node:child_process';
import { root } from './paths.js';

/** Progress goes to stderr: `npm pack` keeps stdout for its own answer. */
export function announce(step) {
  console.error(`==> ${step}`);
}

function spawn(command, args, options) {
  const result = spawnSync(command, args, { cwd: root, encoding: 'utf8', ...options });
  if (result.error) throw new Error(`${command} could not start: ${result.error.message}`);
  if (result.status !== 0) {
    const output = `${result.stdout ?? ''}${result.stderr ?? ''}`;
    throw new Error(`${output}\`${[command, ...args].join(' ')}\` failed`);
  }
  return result.stdout;
}

/** Runs a command with its output on stderr, and throws if it fails. */
export function run(command, args, options) {
  spawn(command, args, { stdio: ['ignore', 2, 2], ...options });
}

/** Returns what a command prints, and throws with that if it fails. */
export function capture(command, args, options) {
  return spawn(command, args, options).trim();
}

/** Returns what a command prints, or undefined if it is missing or fails. */
export function probe(command, args, options) {
  const result = spawnSync(command, args, { encoding: 'utf8', ...options });
  return result.status === 0 ? result.stdout.trim() : undefined;
}

/** Runs a script's body, and reports a failure by its message alone. */
export async function main(body) {
  try {
    await body();
  } catch (error) {
    console.error(`error: ${error.message}`);
    process.exitCode = 1;
  }
}
