import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const checkout = fileURLToPath(new URL('../../..', import.meta.url));

/** Runs a program to its end. Rejects if it fails, or does not exit by itself. */
export function execute(program, args, options) {
  return promisify(execFile)(program, args, { cwd: checkout, timeout: 900_000, ...options });
}

/** Runs Node, and returns the JSON that it prints last and its warnings. */
export async function runNode(args, options) {
  const { stdout, stderr } = await execute(process.execPath, args, options);
  return { result: JSON.parse(stdout.trimEnd().split('\n').at(-1)), warnings: stderr };
}

/**
 * Calls `scenario(tf, ...args)` in a fresh Node process that has imported only tfjs-core.
 * The function travels as text, so it can use nothing from around it.
 */
export function inFreshNode(scenario, args = [], options = {}) {
  const script = `const tf = await import('@tensorflow/tfjs-core');
    console.log(JSON.stringify(await (${scenario})(tf, ...${JSON.stringify(args)})));`;
  return runNode(['--expose-gc', '--input-type=module', '--eval', script], options);
}
