// Headless browsers, and a file server for them. CHROMIUM and FIREFOX may name the programs.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { delimiter, extname, join } from 'node:path';
import puppeteer from 'puppeteer-core';

export const isolationHeaders = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
};

const contentTypes = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.wasm': 'application/wasm',
};

function findProgram(variable, names) {
  const folders = process.env.PATH.split(delimiter);
  const onPath = names.flatMap((name) => folders.map((folder) => join(folder, name)));
  const path = process.env[variable] ?? onPath.find(existsSync);
  if (path === undefined) throw new Error(`Install ${names[0]}, or set ${variable} to its path.`);
  return path;
}

export function launchChromium(args = []) {
  return puppeteer.launch({
    executablePath: findProgram('CHROMIUM', ['chromium', 'chromium-browser', 'google-chrome']),
    args: [
      ...args,
      '--disable-gpu',
      '--disable-quic',
      '--disable-component-update',
      ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
    ],
  });
}

export function launchFirefox() {
  const executablePath = findProgram('FIREFOX', ['firefox-esr', 'firefox']);
  return puppeteer.launch({ browser: 'firefox', executablePath });
}

/** Serves a folder on loopback until the test `t` ends. `requests` lists the paths asked for. */
export async function serve(t, folder, headers = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, 'http://localhost').pathname.replace(/\/$/, '/index.html');
    requests.push(path);
    const body = await readFile(join(folder, path)).catch(() => undefined);
    const type = contentTypes[extname(path)] ?? 'application/octet-stream';
    response.writeHead(body ? 200 : 404, { 'Content-Type': type, ...headers }).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}/`, requests };
}
