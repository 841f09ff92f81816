import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { basename, extname, join } from 'node:path';
import { build } from 'esbuild';

const contentTypes = {
  '.css': 'text/css',
  '.html': 'text/html; charset=utf-8',
  '.jpg': 'image/jpeg',
  '.js': 'text/javascript',
  '.json': 'application/json',
  '.png': 'image/png',
  '.wasm': 'application/wasm',
};

/** A page gets shared memory, and so threads, only with these. */
const isolationHeaders = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

/** Routes, as `[address, read]`, for the files of a folder whose names match. */
export const folderRoutes = (prefix, folder, pattern) =>
  readdirSync(folder)
    .filter((name) => pattern.test(name))
    .map((name) => [prefix + name, () => readFileSync(join(folder, name))]);

/** Routes for scripts, bundled in memory. */
export async function bundleRoutes(entryPoints) {
  const { outputFiles } = await build({
    entryPoints,
    bundle: true,
    splitting: true,
    format: 'esm',
    outdir: 'bundles',
    write: false,
  });
  return outputFiles.map(({ path, contents }) => [`/${basename(path)}`, () => contents]);
}

/** Serves these routes and nothing else, to this machine only. Port 0 picks a free one. */
export async function serve(routes, port = 0) {
  const readers = new Map(routes);
  const server = createServer((request, response) => {
    const path = request.url.split('?')[0].replace(/^\/$/, '/index.html');
    if (!readers.has(path)) return response.writeHead(404).end();
    const type = contentTypes[extname(path)] ?? 'application/octet-stream';
    response.writeHead(200, { ...isolationHeaders, 'Content-Type': type }).end(readers.get(path)());
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}/`,
    close: () => server.close().closeAllConnections(),
  };
}
