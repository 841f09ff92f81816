import type { Format } from './codecs.js';

const signatures: [RegExp, Format][] = [
  [/^\xff\xd8\xff/, 'JPEG'],
  [/^\x89PNG(?!.{8}CgBI)/s, 'PNG'],
  [/^GIF8/, 'GIF'],
  [/^BM/, 'BMP'],
];

/** What else arrives under a picture's name. */
const lookalikes: [RegExp, string][] = [
  [/^$/, 'an empty file'],
  [/^RIFF.{4}WEBP/s, 'WebP. Convert it first'],
  [/^.{4}ftypavi/s, 'AVIF. Convert it first'],
  [/^.{4}ftyp(hei|mif)/s, 'HEIC. Convert it first'],
  [/^(II\*\0|MM\0\*)/, 'TIFF. Convert it first'],
  [/^\x89PNG.{8}CgBI/s, "Apple's CgBI variant of PNG. Save it as a standard PNG"],
  [/^\s*</, 'markup, such as SVG or an error page'],
  [/^(data:|\/9j\/|iVBOR|R0lGOD)/, "base64 text. Decode it with Buffer.from(text, 'base64')"],
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer. Run git lfs pull'],
];

/** Goes by the content, as TensorFlow does: many a .jpg is a PNG. */
export function identify(content: Uint8Array): { format: Format; bytes: Buffer } {
  if (!ArrayBuffer.isView(content)) {
    const got = Object.prototype.toString.call(content).slice('[object '.length, -1);
    throw new Error(`Expected an image file's bytes in a Uint8Array or a Buffer, but got ${got}`);
  }
  const bytes = Buffer.from(content.buffer, content.byteOffset, content.byteLength);
  const head = bytes.toString('latin1', 0, 32);
  const match = <Name>(table: [RegExp, Name][]) => table.find(([start]) => start.test(head))?.[1];
  const format = match(signatures);
  if (format !== undefined) return { format, bytes };
  const lookalike = match(lookalikes);
  const kind = lookalike === undefined ? '' : `: ${lookalike}`;
  throw new Error(`Expected image (BMP, JPEG, PNG, or GIF), but got unsupported image type${kind}`);
}
