import type { BinaryName } from './binary.js';
import { inServiceWorker } from './host.js';
import { chunkUrl, fetchBase64 } from './service-worker.js';

const modules = {
  relaxed: () => import('embedded:relaxed'),
  simd128: () => import('embedded:simd128'),
};

const inWorkerAdvice =
  ". If a service worker cannot load your bundler's chunks, import 'tfjs-backend-xnnpack/external'";

function decode(base64: string): Uint8Array {
  if (globalThis.Buffer) return globalThis.Buffer.from(base64, 'base64');
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

async function importBase64(name: BinaryName): Promise<string> {
  try {
    const { text } = await modules[name]();
    return text.slice(text.lastIndexOf('\n') + 1);
  } catch (error) {
    const url = inServiceWorker() && chunkUrl(modules[name]);
    if (!url) throw error;
    return fetchBase64(url);
  }
}

/** Binaries inside lazily imported modules survive every bundler, with no path to configure. */
export async function readEmbedded(name: BinaryName): Promise<Uint8Array> {
  const base64 = await importBase64(name).catch((error: Error) => {
    throw new Error(
      `the chunk that holds the '${name}' binary did not load (${error.message}). ` +
        `Deploy every file that your bundler writes${inServiceWorker() ? inWorkerAdvice : ''}`,
    );
  });
  return decode(base64);
}
