/** Drives the wasm module of ../../codecs, whose codecs.h describes each function. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** WebAssembly takes a boolean as 0 or 1. */
type Argument = number | boolean;

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  codec_open(...args: Argument[]): number;
  codec_decode(): number;
  codec_encode_jpeg(...args: Argument[]): number;
  codec_encode_png(...args: Argument[]): number;
  codec_close(): void;
  codec_error(): number;
}

/** The bytes are valid only during the call. */
export type Sink = (bytes: Uint8Array) => void;

interface Job {
  /** What a failure's message starts with. */
  title: string;
  input: Uint8Array | Uint8ClampedArray;
  metadata?: Uint8Array;
  sink?: Sink;
}

/** A failure that the C code reported, and from which it recovers. */
class CodecError extends Error {}

/** A wasm memory never shrinks, so one that a large picture has grown past this is let go. */
const mostKeptBytes = 48 << 20;

let compiled: WebAssembly.Module | undefined;
let codecs: Exports | undefined;
let job: Job | undefined;

const heap = (address: number, count?: number) =>
  new Uint8Array((codecs as Exports).memory.buffer, address, count);

const host = {
  host_read(target: number, position: number, count: number) {
    heap(target).set((job as Job).input.subarray(position, position + count));
  },
  host_read_metadata(target: number) {
    heap(target).set(job?.metadata as Uint8Array);
  },
  host_write(bytes: number, count: number) {
    job?.sink?.(heap(bytes, count));
  },
};

function start(): Exports {
  compiled ??= new WebAssembly.Module(readFileSync(join(__dirname, 'codecs.wasm')));
  const refuse = () => {
    throw new Error('the image codecs made a system call');
  };
  const imports = {
    host,
    env: { emscripten_notify_memory_growth() {} },
    // The libraries' default handlers of files and errors are linked, and never used.
    wasi_snapshot_preview1: new Proxy({}, { get: () => refuse }),
  };
  const exports = new WebAssembly.Instance(compiled, imports).exports as unknown as Exports;
  exports._initialize();
  return exports;
}

/** Throws the cause if a function of the module returned 0. */
function checked(result: number): number {
  if (result !== 0) return result;
  const text = heap((codecs as Exports).codec_error());
  const cause = Buffer.from(text.subarray(0, text.indexOf(0)));
  throw new CodecError(`${job?.title}: ${cause}`);
}

function runJob<Result>(given: Job, work: (codecs: Exports) => Result): Result {
  codecs ??= start();
  job = given;
  try {
    return work(codecs);
  } catch (cause) {
    if (cause instanceof CodecError) throw cause;
    // A trap or an exception may have left the C code at any point.
    codecs = undefined;
    throw new Error(`${given.title}: ${(cause as Error).message}`, { cause });
  } finally {
    job = undefined;
    codecs?.codec_close();
    if (codecs && codecs.memory.buffer.byteLength > mostKeptBytes) codecs = undefined;
  }
}

/** In the order of the C enum. */
const formats = ['JPEG', 'PNG', 'GIF', 'BMP'] as const;
export type Format = (typeof formats)[number];

export interface DecodeOptions {
  channels: number;
  firstFrameOnly?: boolean;
  ratio?: number;
  fancyUpscaling?: boolean;
  tryRecoverTruncated?: boolean;
  acceptableFraction?: number;
  accurateDct?: boolean;
}

/** Frames, height, width and channels. */
export type Shape = [number, number, number, number];

/** The module's addresses have 31 bits. No picture within the limits lies further into its file. */
const mostInputBytes = 2 ** 31 - 1;

/** Reads the header, and then lets `receive` have the samples written, in order, where it wants them. */
export function decode<Result>(
  format: Format,
  input: Uint8Array,
  options: DecodeOptions,
  receive: (shape: Shape, writeTo: (sink: Sink) => void) => Result,
): Result {
  const decoding: Job = { title: `Cannot decode this ${format}`, input };
  return runJob(decoding, ({ codec_open, codec_decode, memory }) => {
    const address = checked(
      codec_open(
        formats.indexOf(format),
        Math.min(input.length, mostInputBytes),
        options.channels,
        Boolean(options.firstFrameOnly),
        options.ratio ?? 1,
        Boolean(options.fancyUpscaling ?? true),
        Boolean(options.tryRecoverTruncated),
        options.acceptableFraction ?? 1,
        Boolean(options.accurateDct),
      ),
    );
    return receive([...new Uint32Array(memory.buffer, address, 4)] as Shape, (sink) => {
      decoding.sink = sink;
      checked(codec_decode());
    });
  });
}

export function encode(
  name: 'codec_encode_jpeg' | 'codec_encode_png',
  args: Argument[],
  input: Uint8ClampedArray,
  metadata?: Uint8Array,
): Uint8Array {
  const pieces: Uint8Array[] = [];
  const sink: Sink = (bytes) => pieces.push(bytes.slice());
  const title = 'Cannot encode this image';
  runJob({ title, input, metadata, sink }, (exports) => checked(exports[name](...args)));
  return new Uint8Array(Buffer.concat(pieces));
}
