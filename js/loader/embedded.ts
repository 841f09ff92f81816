import type { BinaryName } from './binary.js';

const modules = {
  relaxed: () => import('embedded:relaxed'),
  simd128: () => import('embedded:simd128'),
  'relaxed-threads': () => import('embedded:relaxed-threads'),
  'simd128-threads': () => import('embedded:simd128-threads'),
};

function decode(base64: string): BufferSource {
  if (globalThis.Buffer) return globalThis.Buffer.from(base64, 'base64');
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** Binaries inside lazily imported modules survive every bundler, with no path to configure. */
export async function readEmbedded(name: BinaryName): Promise<BufferSource> {
  const { base64 } = await modules[name]().catch((error: Error) => {
    throw new Error(
      `the chunk that holds the '${name}' binary did not load (${error.message}). ` +
        'Deploy every file that your bundler writes',
    );
  });
  return decode(base64);
}
