/** What the WebAssembly engine can do. */
import { inSafari16Point4 } from './host.js';

const splatTwo = [0x43, 0, 0, 0, 0x40, 0xfd, 0x13];
const relaxedMultiplyAdd = [0xfd, 0x85, 0x02];
const firstLane = [0xfd, 0x1f, 0];

/** A module whose export `f` returns the first lane of the vector that `code` computes. */
function probe(code: number[]): Uint8Array<ArrayBuffer> {
  const section = (id: number, content: number[]) => [id, content.length + 1, 1, ...content];
  const body = [0, ...code, ...firstLane, 0x0b];
  return Uint8Array.from([
    ...[0, 0x61, 0x73, 0x6d, 1, 0, 0, 0],
    ...section(1, [0x60, 0, 1, 0x7d]),
    ...section(3, [0]),
    ...section(7, [1, 0x66, 0, 0]),
    ...section(10, [body.length, ...body]),
  ]);
}

export function hasSimd(): boolean {
  if (typeof WebAssembly !== 'object' || inSafari16Point4()) return false;
  return WebAssembly.validate(probe(splatTwo));
}

/** Runs the instruction, as some engines accept an opcode that they cannot execute. */
export function hasRelaxedSimd(): boolean {
  const bytes = probe([...splatTwo, ...splatTwo, ...splatTwo, ...relaxedMultiplyAdd]);
  try {
    const { exports } = new WebAssembly.Instance(new WebAssembly.Module(bytes));
    return (exports.f as () => number)() === 2 * 2 + 2;
  } catch {
    return false;
  }
}

/**
 * Whether the engine's compiler is the kind that `large_tiles` in src/base/engine.h needs. Nothing
 * reports that, but V8 had replaced its old one when it gained 64-bit tables, so this asks for one.
 */
export const favoursLargeTiles = () =>
  WebAssembly.validate(Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, 4, 4, 1, 0x70, 4, 0));
