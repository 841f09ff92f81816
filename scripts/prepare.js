// npm runs this in a clone, and also in any folder that the tarball was unpacked into. That one is
// already built, and has no other script.
import { existsSync } from 'node:fs';

const has = (path) => existsSync(new URL(path, import.meta.url));

if (has('build.js')) await import(has('../node_modules/esbuild') ? './build.js' : './setup.js');
