import { open, stat } from 'node:fs/promises';
import { basename, join, win32 } from 'node:path';
import { unescape as decodeEscapes } from 'node:querystring';
import { io, util } from '@tensorflow/tfjs';
import { download, isFileUrl, isUrl, pathOf, reading } from './addresses.js';

/** One file of weights. */
interface Shard {
  name: string;
  size: number;
  readInto(target: Uint8Array): Promise<void>;
}

const role = 'Weight file';
const longestRead = 2 ** 30;

const bytesOf = { uint8: 1, uint16: 2, float16: 2, bool: 1, float32: 4, int32: 4, complex64: 8 };

const totalSize = (shards: Shard[]) => shards.reduce((sum, { size }) => sum + size, 0);

/**
 * A manifest may be a stranger's. Its names are checked before the app's own options see them, and
 * with their escapes decoded, since a weightUrlConverter may put them into a file:// address.
 */
function checkStaysInFolder(name: string): void {
  const path = decodeEscapes(name);
  // Windows's absolute paths include those of POSIX.
  if (win32.isAbsolute(path) || path.split(/[/\\]/).includes('..')) {
    throw new Error(
      `${role} ${name} is refused: a model may not name a file outside its folder. To share ` +
        'weights, list them by name alone, and give their folder as the load option weightPathPrefix.',
    );
  }
}

/** The options mean what they do over HTTP. Gives a path, or the URL of a download. */
async function locate(name: string, folder: string, options: io.LoadOptions): Promise<string> {
  const { weightUrlConverter, weightPathPrefix } = options;
  const resolve = (address: string) => (isFileUrl(address) ? pathOf(address) : address);
  checkStaysInFolder(name);
  if (weightUrlConverter) return resolve(await weightUrlConverter(name));
  if (!weightPathPrefix) return join(folder, name);
  const prefix = resolve(weightPathPrefix);
  const isFolder = (await stat(prefix).catch(() => undefined))?.isDirectory();
  return isFolder ? join(prefix, name) : prefix + name;
}

async function readFileInto(path: string, target: Uint8Array): Promise<void> {
  const file = await open(path);
  try {
    for (let done = 0; done < target.length; ) {
      const { bytesRead } = await file.read(target.subarray(done, done + longestRead));
      if (bytesRead === 0) throw new Error('it became shorter while it was read');
      done += bytesRead;
    }
  } finally {
    await file.close();
  }
}

async function openShard(name: string, { requestInit, fetchFunc }: io.LoadOptions): Promise<Shard> {
  if (isUrl(name)) {
    const bytes = await reading(role, name, download(name, requestInit, fetchFunc));
    return { name, size: bytes.length, readInto: async (target) => target.set(bytes) };
  }
  const { size } = await reading(role, name, stat(name));
  return { name, size, readInto: (target) => reading(role, name, readFileInto(name, target)) };
}

/** Each string follows the four bytes of its length, so only the data can tell what strings take. */
function bytesNeeded(weights: io.WeightsManifestEntry[], data: DataView): number {
  let end = 0;
  for (const { name, shape, dtype, quantization } of weights) {
    let count = util.sizeFromShape(shape);
    const stored = quantization?.dtype ?? dtype;
    if (stored === 'string') {
      for (; count > 0 && end + 4 <= data.byteLength; count--) end += 4 + data.getUint32(end, true);
      end += 4 * count;
    } else {
      if (!(stored in bytesOf)) throw new Error(`Unsupported dtype in weight '${name}': ${stored}`);
      end += count * bytesOf[stored];
    }
  }
  return end;
}

/** No manifest gives a shard's size, but converters cut equal shards and a shorter last one. */
function shardsThatMayLack(missing: number, shards: Shard[]): Shard[] {
  const suspects = shards.filter((suspect) => {
    const mended = shards.map((shard) => shard.size + (shard === suspect ? missing : 0));
    const last = mended.pop() as number;
    return mended.every((size) => size === mended[0] && size >= last);
  });
  return suspects.length > 0 ? suspects : shards;
}

function checkSize(shards: Shard[], needed: number): void {
  const missing = needed - totalSize(shards);
  if (missing === 0) return;
  const names = shardsThatMayLack(missing, shards).map(({ name }) => name);
  const fault = missing > 0 ? `${missing} bytes short` : `${-missing} bytes too long`;
  throw new Error(
    `${role} ${names.join(' or ')} is ${fault}. Fetch it again: it may be cut off, ` +
      "a Git LFS pointer, or another model's.",
  );
}

/** @internal Reads each file straight into its place in one buffer, so that no copy is held. */
export async function readWeights(
  manifest: io.WeightsManifestConfig,
  folder: string,
  options: io.LoadOptions,
): Promise<ArrayBuffer> {
  const find = async (name: string) => openShard(await locate(name, folder, options), options);
  const groups = await Promise.all(manifest.map(({ paths }) => Promise.all(paths.map(find))));
  const shardCount = groups.flat().length;
  const buffer = new ArrayBuffer(totalSize(groups.flat()));
  let [end, shardsRead] = [0, 0];
  for (const [group, shards] of groups.entries()) {
    const start = end;
    for (const shard of shards) {
      await shard.readInto(new Uint8Array(buffer, end, shard.size));
      end += shard.size;
      options.onProgress?.(++shardsRead / shardCount);
    }
    const data = new DataView(buffer, start, end - start);
    checkSize(shards, bytesNeeded(manifest[group].weights, data));
  }
  return buffer;
}

/** tf.io.loadWeights, whose folder may also be a file:// address. */
export const loadWeights: typeof io.loadWeights = async (manifest, prefix, names, requestInit) => {
  if (!isFileUrl(prefix)) return io.loadWeights(manifest, prefix, names, requestInit);
  // tfjs picks the groups that hold the names. It sees each as one file, named by its index.
  const numbered = manifest.map(({ weights }, group) => ({ weights, paths: [String(group)] }));
  const read = (file: string) =>
    readWeights([manifest[Number(basename(file))]], pathOf(prefix), {});
  return io.weightsLoaderFactory((files) => Promise.all(files.map(read)))(numbered, '', names);
};
