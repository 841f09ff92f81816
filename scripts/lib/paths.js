import { readdirSync, readFileSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

export const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** Holds toolchains and sources, so that every clone and git install shares them. */
export const cache = join(
  process.env.XDG_CACHE_HOME || join(homedir(), '.cache'),
  'tfjs-backend-xnnpack',
);

/** Every file below a folder of the checkout, as a path from the root. */
export function filesIn(folder) {
  const paths = readdirSync(join(root, folder), { recursive: true }).map((p) => join(folder, p));
  return paths.filter((path) => statSync(join(root, path)).isFile()).sort();
}
