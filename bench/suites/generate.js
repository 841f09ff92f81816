// A decoder's token, beside onnxruntime-web. The decoder has the shape of SmolLM2-135M and seeded weights,
// unless DECODER names a folder with an export's model.onnx, model_quantized.onnx and model_q4.onnx.
import { join } from 'node:path';
import { decoderToOnnx, smolLm } from '../../common/onnx/decoder.js';
import { dynamicInt8Products } from '../../common/onnx/eight-bits.js';
import { fourBitProducts } from '../../common/onnx/four-bits.js';
import { relativeDistance } from '../../common/onnx/tensors.js';
import { root } from '../../scripts/lib/paths.js';
import { inProcess } from '../runner/process.js';
import { race } from '../runner/race.js';
import { megabytes, number, row, table, threadCount, times } from '../runner/report.js';
import { stage, stagingFolder } from '../runner/staging.js';

const ours = join(root, 'packages/onnxruntime/dist/index.js');
const script = `${new URL('../onnx/child.js', import.meta.url)}`;

/** `peer` is the file that onnxruntime-web runs. Rounding moves no logits as far as `mostDistance`. */
const kinds = [
  { name: 'float32', file: 'model.onnx', peer: 'float32', mostDistance: 1e-3 },
  {
    name: 'q8',
    file: 'model_quantized.onnx',
    products: dynamicInt8Products,
    peer: 'q8',
    mostDistance: 0.5,
  },
  { name: 'q4', file: 'model_q4.onnx', products: fourBitProducts, peer: 'q8', mostDistance: 0.9 },
];
/** A full race adds 88 tokens to each. */
const pasts = [16, 512, 1960];

function pathOf(name) {
  const kind = kinds.find((each) => each.name === name);
  const { file, products } = kind;
  kind.path ??= process.env.DECODER
    ? join(process.env.DECODER, file)
    : join(stagingFolder, stage(file, decoderToOnnx(smolLm, products && { products })));
  return kind.path;
}

export async function run({ pace, select, threadCounts }) {
  for (const threads of threadCounts) {
    const headings = ['Web', 'Ours', 'Speed-up', 'Peak MB: web', 'Ours', 'Share'];
    table(`A token in Node, on ${threadCount(threads)}`, 'Weights', 'Past tokens', ...headings);
    for (const { name, peer, mostDistance } of select(kinds)) {
      for (const past of pasts) {
        const entrant = (module, kind) =>
          inProcess({ label: module, module, script }, { source: pathOf(kind), past, threads });
        const entrants = { web: entrant('onnxruntime-web', peer), own: entrant(ours, name) };
        const { web, own } = await race(entrants, pace);
        const distance = relativeDistance(own.logits, web.logits);
        if (!(distance < mostDistance)) throw new Error(`${name}'s logits are ${distance} away`);
        row(
          name === peer ? name : `${name}, beside its ${peer}`,
          `${past}`,
          ...[web.ms, own.ms].map((ms) => number(ms)),
          times(web.ms / own.ms),
          ...[web.peakBytes, own.peakBytes].map(megabytes),
          times(own.peakBytes / web.peakBytes),
        );
      }
    }
  }
}
