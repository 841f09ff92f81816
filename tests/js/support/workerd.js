import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { build } from 'esbuild';
import { workerdProgram } from '../../../scripts/lib/engines.js';

/** As in wrangler, an imported .wasm file stays a module of its own, which workerd compiles. */
async function bundle(stdin, folder) {
  const options = {
    bundle: true,
    format: 'esm',
    conditions: ['workerd'],
    loader: { '.wasm': 'copy' },
    logLevel: 'error',
  };
  await build({ ...options, stdin, outfile: join(folder, 'worker.js') });
  const binaries = readdirSync(folder).filter((file) => file.endsWith('.wasm'));
  return [
    '(name = "worker.js", esModule = embed "worker.js")',
    ...binaries.map((file) => `(name = "${file}", wasm = embed "${file}")`),
  ];
}

/**
 * Runs a Cloudflare Worker until the test ends, and returns its address. `source` is esbuild's
 * `stdin`, and the last argument gives the worker's compatibility date and flags.
 */
export async function serveWorker(t, source, { date, flags = [] }) {
  const folder = mkdtempSync(join(tmpdir(), 'xnnpack-workerd-'));
  t.after(() => rmSync(folder, { recursive: true }));
  const config = `using Workerd = import "/workerd/workerd.capnp";
    const config :Workerd.Config = (
      services = [(name = "main", worker = (
        modules = [${await bundle(source, folder)}],
        compatibilityDate = "${date}",
        compatibilityFlags = ${JSON.stringify(flags)},
      ))],
      sockets = [(name = "http", address = "127.0.0.1:0", http = (), service = "main")],
    );`;
  writeFileSync(join(folder, 'config.capnp'), config);
  const server = spawn(await workerdProgram(), ['serve', '--control-fd=3', 'config.capnp'], {
    cwd: folder,
    stdio: ['ignore', 'ignore', 'inherit', 'pipe'],
  });
  t.after(() => server.kill('SIGKILL'));
  const [report] = await Promise.race([once(server.stdio[3], 'data'), once(server, 'exit')]);
  if (!Buffer.isBuffer(report)) throw new Error('the worker did not start');
  return `http://127.0.0.1:${JSON.parse(String(report).split('\n')[0]).port}/`;
}
