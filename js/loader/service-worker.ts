// A service worker refuses `import()`, and a static import would send every binary to every page.
// So there the chunk that `import()` names is fetched as text, and is never run.

const importedPath = /\bimport\([^"'`]*["'`]([^"'`]+)/;
const firstUrlOfStack = /[a-z][\w-]*:\/\/\S+?(?=:\d+:\d+)/;
/** Every binary starts with the same magic number. A bundler may wrap the lines of a string. */
const binaryAsBase64 = /AGFzbQ[^"'`]+/;

/** The file that `importer` imports, unless the bundler has put a loader of its own in there. */
export function chunkUrl(importer: () => unknown): URL | undefined {
  const path = importedPath.exec(String(importer))?.[1];
  // `import.meta.url` would say the same, but a bundler that cannot parse it would fail pages too.
  const thisChunk = firstUrlOfStack.exec(new Error().stack ?? '')?.[0];
  return path === undefined ? undefined : new URL(path, thisChunk ?? location.href);
}

async function base64In(response: Response): Promise<string> {
  const base64 = binaryAsBase64.exec(await response.text())?.[0];
  if (base64 === undefined) throw new Error(`status ${response.status}, and no binary`);
  return base64.replace(/\\/g, '');
}

export async function fetchBase64(url: URL): Promise<string> {
  try {
    return await base64In(await fetch(url));
  } catch (error) {
    // A worker's own requests skip its fetch handler, and it may be offline or outlive its files.
    const cached = await caches.match(url, { ignoreSearch: true });
    if (cached === undefined) throw new Error(`${url}: ${(error as Error).message}`);
    return base64In(cached);
  }
}
