// Finds the bytes of a model and of its external data, in memory, in files or at URLs.
import { nodeModule } from '../../loader/host.js';
import { decodeModel, type ModelProto, type TensorProto } from './protobuf.js';
import { storedBytes } from './tensors.js';

/** The bytes of a file, or its URL, or in Node its path. */
export type FileSource = string | URL | Uint8Array | ArrayBufferLike | Blob;

/** A file of weights, and the name by which the model asks for it. A string is both. */
export type ExternalData = string | { readonly path: string; readonly data: FileSource };

const builtin = () => ({
  fs: nodeModule('fs')?.promises as typeof import('node:fs/promises'),
  path: nodeModule('path') as typeof import('node:path'),
  url: nodeModule('url') as typeof import('node:url'),
});

const isNamed = (source: FileSource) => typeof source === 'string' || source instanceof URL;

/** Returns the path that a name stands for, or undefined if it is to be fetched. */
function pathOf(name: string | URL): string | undefined {
  if (builtin().fs === undefined || /^(https?|blob|data):/i.test(`${name}`)) return undefined;
  return /^file:/i.test(`${name}`) ? builtin().url.fileURLToPath(`${name}`) : `${name}`;
}

async function readFile(source: FileSource): Promise<Uint8Array> {
  if (ArrayBuffer.isView(source)) {
    return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  }
  if (!isNamed(source)) {
    if (
      source?.constructor === undefined ||
      !('byteLength' in Object(source) || 'arrayBuffer' in Object(source))
    ) {
      throw new Error(`a model must be given as a path, a URL or bytes, not as ${source}`);
    }
    return new Uint8Array('arrayBuffer' in source ? await source.arrayBuffer() : source);
  }
  try {
    const path = pathOf(source);
    if (path !== undefined) return readFile(await builtin().fs.readFile(path));
    const response = await fetch(source);
    if (!response.ok) throw new Error(`the server gave status ${response.status}`);
    return new Uint8Array(await response.arrayBuffer());
  } catch (error) {
    throw new Error(`${source} could not be read: ${(error as Error).message}`);
  }
}

/** Files that are often taken for a model, by how they begin. */
const otherFiles: [RegExp, string][] = [
  [/^$/, 'it is empty'],
  [/^version https:\/\/git-lfs/, "it is a Git LFS pointer. Run 'git lfs pull' to get the model"],
  [/^\s*<(!doctype|html|head|body|\?xml|!--)/i, 'it is a web page. Check its URL'],
  [/^.{4}ORTM/s, "it is in onnxruntime's .ort format. Use the .onnx file that it was made from"],
  [/^\s*\{\s*"/, 'it is JSON'],
  [/^.{4}TFL3/s, 'it is a TensorFlow Lite model'],
  [/^.{8}\{"/s, 'it is a safetensors file, which has weights and no graph'],
  [/^PK.{2}\W/s, 'it is a zip archive, as a PyTorch checkpoint is'],
];

function decode(file: Uint8Array) {
  let failure = new Error('the file is not a valid ONNX model: it has no graph');
  try {
    const decoded = decodeModel(file);
    if (decoded.model.graph !== undefined) return decoded;
  } catch (error) {
    failure = error as Error;
  }
  const start = String.fromCharCode(...file.subarray(0, 256)).replace(/^\xef\xbb\xbf/, '');
  const cause = otherFiles.find(([pattern]) => pattern.test(start))?.[1];
  throw cause === undefined ? failure : new Error(`the file is not an ONNX model: ${cause}`);
}

const outside = () => new Error("it is outside the model's folder");

/** The parts of a location, which must lead downwards only. */
function segmentsOf(location: string): string[] {
  const segments = location.split(/[/\\]/);
  if (segments[0] === '' || segments.includes('..') || /^\w+:/.test(location)) throw outside();
  return segments.filter((segment) => segment !== '.' && segment !== '');
}

/**
 * A link may not lead out of the folder either. Hugging Face's cache links the model itself to
 * another folder, with its data beside it there, so that one counts as the model's too.
 */
async function pathBeside(model: string, segments: string[]): Promise<string> {
  const { fs, path } = builtin();
  const file = await fs.realpath(path.join(path.dirname(model), ...segments));
  const folders = [await fs.realpath(path.dirname(model)), path.dirname(await fs.realpath(model))];
  if (!folders.some((folder) => file.startsWith(path.join(folder, path.sep)))) throw outside();
  if (!(await fs.stat(file)).isFile()) throw new Error('it is not a regular file');
  return file;
}

async function findData(location: string, model: FileSource, given: readonly ExternalData[]) {
  const segments = segmentsOf(location);
  for (const entry of given) {
    const { path, data } = typeof entry === 'string' ? { path: entry, data: entry } : entry;
    if (path.replace(/^\.\//, '') === segments.join('/')) return data;
  }
  if (!isNamed(model)) throw new Error("give its bytes in the option 'externalData'");
  const path = pathOf(model);
  if (path !== undefined) return pathBeside(path, segments);
  const base = new URL(model, globalThis.location?.href);
  return new URL(segments.map(encodeURIComponent).join('/'), base);
}

/** Gives each tensor whose values are in another file its `rawData`. */
async function readExternalData(
  tensors: TensorProto[],
  model: FileSource,
  given: readonly ExternalData[],
): Promise<void> {
  const files = new Map<string, Uint8Array>();
  for (const tensor of tensors.filter(({ dataLocation }) => dataLocation === 1)) {
    const entry = (name: string) => tensor.externalData?.find(({ key }) => key === name)?.value;
    const location = entry('location') ?? '';
    try {
      const file = files.get(location) ?? (await readFile(await findData(location, model, given)));
      files.set(location, file);
      const offset = Number(entry('offset') ?? 0);
      const end = offset + Number(entry('length') ?? storedBytes(tensor) ?? 0);
      if (!(Number.isInteger(offset) && offset >= 0 && offset <= end && end <= file.length)) {
        throw new Error(`it has ${file.length} bytes, and the tensor is from ${offset} to ${end}`);
      }
      tensor.rawData = file.subarray(offset, end);
    } catch (error) {
      const cause = (error as Error).message;
      throw new Error(`the external data '${location}' of '${tensor.name}' is unusable: ${cause}`);
    }
  }
}

export async function readModel(
  source: FileSource,
  externalData: readonly ExternalData[] = [],
): Promise<ModelProto> {
  const { model, tensors } = decode(await readFile(source));
  await readExternalData(tensors, source, externalData);
  return model;
}
