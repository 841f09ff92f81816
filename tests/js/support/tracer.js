// Records the calls that cross into wasm, in the format of tests/trace.h. A trace ends whenever no
// tensor is left, so each can be replayed alone.
import { writeFileSync } from 'node:fs';
import { tf } from './backend.js';

const [create, record, release, read, flush, program, request, advance] = [0, 1, 2, 3, 4, 5, 6, 7];
const pendingOps = 3;
const nameBytes = 64;

const { runtime } = tf.backend();
const { exports: wasm, memory } = runtime.instance;
const wordsAt = (address, count) => new Int32Array(memory.buffer, address >>> 0, count).slice();

const chunks = [];
/** The trace's id of each live tensor, and the size of each that is yet to be saved. */
const [ids, uploads] = [new Map(), new Map()];
const uploadBytes = [];
let events = [];
let idCount = 0;
let name = 'a test';

export function nameTraces(text) {
  name = text;
}

function emit(kind, words, values = new Int32Array()) {
  events.push(Int32Array.of(kind, words.length + values.length, ...words), values);
}

function endTrace() {
  const header = Buffer.alloc(nameBytes);
  header.write(name);
  const length = events.reduce((sum, words) => sum + words.length, 0);
  chunks.push(header, Int32Array.of(length), Buffer.concat(events.map(asBytes)));
  events = [];
  idCount = 0;
}

const asBytes = ({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength);

function newId(id) {
  ids.set(id, idCount);
  return idCount++;
}

/** An upload's values are there only by the time of a later call. */
function emitUploads() {
  for (const [id, bytes] of uploads) {
    emit(create, [newId(id), bytes], wordsAt(wasm.tfx_tensor_data(id), Math.ceil(bytes / 4)));
  }
  uploads.clear();
}

function renumbered(words) {
  const [, inputs, outputs] = words;
  for (let i = 0, at = 3; i < inputs + outputs; i++, at += 3 + words[at + 2]) {
    words[at] = i < inputs ? ids.get(words[at]) : newId(words[at]);
  }
  return words;
}

/** The dtype and the size of each value of a program, by its number. */
function valuesOf(words) {
  const values = [];
  for (let start = 3; start < words.length; start += 1 + words[start]) {
    const operands = words[start + 2] + words[start + 3];
    for (let i = 0, at = start + 4; i < operands; i++, at += 3 + words[at + 2]) {
      const shape = words.subarray(at + 3, at + 3 + words[at + 2]);
      values[words[at]] = [words[at + 1], tf.util.sizeFromShape(shape)];
    }
  }
  return values;
}

const tracing = {
  tfx_tensor_create(bytes) {
    const id = wasm.tfx_tensor_create(bytes);
    uploads.set(id, bytes);
    uploadBytes[id] = bytes;
    return id;
  },
  tfx_tensor_data(id) {
    if (!uploads.has(id)) emit(read, [ids.get(id)]);
    return wasm.tfx_tensor_data(id);
  },
  tfx_tensor_release(id) {
    emitUploads();
    emit(release, [ids.get(id)]);
    ids.delete(id);
    if (ids.size === 0) endTrace();
    wasm.tfx_tensor_release(id);
  },
  tfx_record(address, count) {
    emitUploads();
    const status = wasm.tfx_record(address, count);
    if (status === 0) emit(record, [], renumbered(wordsAt(address, count)));
    return status;
  },
  tfx_replay(id, address) {
    emitUploads();
    const status = wasm.tfx_replay(id, address);
    if (status !== 0) return status;
    const words = wordsAt(wasm.tfx_tensor_data(id), uploadBytes[id] / 4);
    const [inputs, outputs] = words;
    const values = valuesOf(words);
    const operands = [...wordsAt(address, inputs + outputs)].flatMap((bound, number) =>
      number < inputs ? ids.get(bound) : [newId(bound), ...values[number]],
    );
    emit(program, [ids.get(id), ...operands]);
    return status;
  },
  tfx_tensor_request(id) {
    emit(request, [ids.get(id)]);
    return wasm.tfx_tensor_request(id);
  },
  tfx_advance(cycles) {
    if (wasm.tfx_statistic(pendingOps) !== 0) emit(advance, []);
    return wasm.tfx_advance(cycles);
  },
  tfx_flush() {
    emit(flush, []);
    return wasm.tfx_flush();
  },
};

/** Traces from now on, and writes the file when the process exits. */
export function traceInto(path) {
  runtime.wasm = { ...wasm, ...tracing };
  process.on('exit', () => {
    for (const id of ids.keys()) tracing.tfx_tensor_release(id);
    writeFileSync(path, Buffer.concat(chunks.map(asBytes)));
  });
}
