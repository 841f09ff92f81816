import { announce } from './commands.js';

async function passes(name, check) {
  announce(`Checking ${name}`);
  const start = performance.now();
  try {
    await check();
    return true;
  } catch (error) {
    console.error(error.message);
    return false;
  } finally {
    announce(`${name} took ${Math.round((performance.now() - start) / 1000)} s`);
  }
}

/** The names asked for, or else all but the optional ones. */
export function chooseChecks(all, asked, optional = []) {
  const unknown = asked.find((name) => !all.includes(name));
  if (unknown) throw new Error(`there is no '${unknown}': choose from ${all.join(', ')}`);
  return asked.length > 0 ? asked : all.filter((name) => !optional.includes(name));
}

/** Runs the checks asked for, or else all, and goes on past a failure. */
export async function runChecks(checks, asked) {
  const names = chooseChecks(Object.keys(checks), asked);
  const failed = [];
  for (const name of names) if (!(await passes(name, checks[name]))) failed.push(name);
  if (failed.length > 0) throw new Error(`these failed: ${failed.join(', ')}`);
  announce(`Passed: ${names.join(', ')}`);
}
