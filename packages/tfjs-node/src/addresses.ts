import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { util } from '@tensorflow/tfjs';

const scheme = 'file://';

export const isFileUrl = (address: unknown): address is string =>
  typeof address === 'string' && address.startsWith(scheme);

/** A path is no URL, and neither is a Windows drive. */
export const isUrl = (address: string) => /^(\w[\w+.-]+:\/\/|data:|blob:)/.test(address);

/**
 * Programs write 'file://' before any path, relative ones too, or call pathToFileURL, which escapes
 * spaces and accents. What looks like an escape is one, unless a file really has that name.
 */
export function pathOf(url: string): string {
  const literal = url.slice(scheme.length);
  const escaped = literal.match(/^.*%[\da-f]{2}[^/]*/i)?.[0];
  const hasDrive = process.platform === 'win32' && /^\/[a-z]:/i.test(literal);
  if (hasDrive) return fileURLToPath(url);
  if (escaped === undefined || existsSync(escaped)) return literal;
  try {
    return decodeURIComponent(literal);
  } catch {
    return literal;
  }
}

/** Waits for the reading of a file, and names the file and its role if that fails. */
export function reading<Result>(role: string, name: string, work: Promise<Result>) {
  return work.catch((cause: NodeJS.ErrnoException) => {
    const reason = cause.code === 'ENOENT' ? 'does not exist' : `is unreadable (${cause.message})`;
    throw new Error(`${role} ${name} ${reason}: loading failed`, { cause });
  });
}

export async function download(url: string | Request, init?: RequestInit, fetchFunc = util.fetch) {
  const response = await fetchFunc(url as string, init);
  if (!response.ok) throw new Error(`the server answered with status ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}
