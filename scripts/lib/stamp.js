import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';

/** Runs `work`, unless the file `stamp` says that it last ran to its end with the same `state`. */
export async function unlessStamped(stamp, state, work) {
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === state) return;
  rmSync(stamp, { force: true });
  await work();
  writeFileSync(stamp, state);
}
