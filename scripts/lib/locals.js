// The unrolled kernels differ from one another mostly in the numbers of their locals, which hides
// their likeness from gzip. Numbering them all in one way takes 15 KB off the download. It moves no
// instruction, and an engine's compiler does not see the numbers.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { capture } from './commands.js';
import { orderByLikeness } from './likeness.js';
import { emscriptenSetting } from './toolchain.js';

const features = ['simd', 'relaxed-simd', 'threads', 'bulk-memory', 'nontrapping-float-to-int'].map(
  (name) => `--enable-${name}`,
);

/** Unused locals fill the gap below this number, so that each function's vectors start at it. */
const firstVector = 32;

/** They too leave the order of a loop's instructions as it is. */
const tidyingPasses = [
  '--optimize-instructions',
  '--remove-unused-brs',
  '--remove-unused-names',
  '--merge-blocks',
  '--vacuum',
];

/** These drop the blocks and the locals that the stack makes needless. */
const stackPasses = ['--shrink-level=2', '--generate-stack-ir', '--optimize-stack-ir'];

/** Engines ignore the hint, so each access may as well have the same one. */
const withoutAlignments = (text) => text.replace(/ align=\d+/g, '');

const declaration = /^ {2}\(local (\S+) (\w+)\)\n/gm;

/** Each local's first use in the deepest loop that uses it: `{depth, place}` by name, in order of use. */
function usesIn(body) {
  const uses = new Map();
  const open = [];
  let depth = 0;
  for (const match of body.matchAll(/\((?:local\.\w+ ([^\s)]+)|(loop))?|\)/g)) {
    const [token, local, loop] = match;
    if (token !== ')') {
      open.push(local ?? loop);
      if (loop) depth++;
      continue;
    }
    // An instruction follows its operands, and so stands where its parenthesis closes.
    const closed = open.pop();
    if (closed === 'loop') depth--;
    else if (depth > (uses.get(closed)?.depth ?? -1))
      uses.set(closed, { depth, place: match.index });
  }
  return uses;
}

function renumbered(text) {
  const types = new Map([...text.matchAll(declaration)].map(([, name, type]) => [name, type]));
  const head = text.slice(0, text.indexOf('\n') + 1);
  const body = text.slice(head.length).replace(declaration, '');
  const uses = [...usesIn(body)];
  const innermostFirst = uses.toSorted(([, a], [, b]) => b.depth - a.depth || a.place - b.place);
  const declare = (type) =>
    (type === 'v128' ? innermostFirst : uses)
      .filter(([name]) => types.get(name) === type)
      .map(([name]) => `(local ${name} ${type})`);
  const [words, vectors, ...others] = ['i32', 'v128', 'f32', 'f64', 'i64'].map(declare);
  const taken = head.split('(param ').length - 1 + words.length;
  const gap = vectors.length > 0 ? Math.max(firstVector - taken, 0) : 0;
  return head + [words, Array(gap).fill('(local i32)'), vectors, ...others].flat().join('') + body;
}

/** Returns the bytes of a linked binary, with its locals numbered and its functions ordered anew. */
export async function withUniformLocals(binary, { keepsNames }) {
  const tools = join(await emscriptenSetting('BINARYEN_ROOT'), 'bin');
  const [text, result] = [`${binary}.wat`, `${binary}.renumbered`];
  const passes = ['--ssa-nomerge', '--coalesce-locals', '--vacuum', ...tidyingPasses];
  capture(join(tools, 'wasm-opt'), [...features, binary, ...passes, '--emit-text', '-o', text]);
  const unclosed = readFileSync(text, 'utf8').trimEnd().slice(0, -1);
  const [start, ...functions] = unclosed.split(/^(?= \(func )/m);
  const assemble = (texts) => {
    writeFileSync(text, `${start}${texts.join('')})`);
    capture(join(tools, 'wasm-opt'), [
      ...features,
      ...stackPasses,
      text,
      ...(keepsNames ? ['-g'] : []),
      '-o',
      result,
    ]);
    return readFileSync(result);
  };
  const texts = functions.map(renumbered).map(withoutAlignments);
  return assemble(orderByLikeness(assemble(texts)).map((index) => texts[index]));
}
