// Files with weights in 8 and in 4 bits, beside onnxruntime-web on the same model in 8 bits.
import { join } from 'node:path';
import { encoderShape, encoders } from '../../common/models/encoders.js';
import { pathOf, quantizedMiniLm } from '../../common/onnx/files.js';
import { relativeDistance } from '../../common/onnx/tensors.js';
import { root } from '../../scripts/lib/paths.js';
import { encoderToOnnx } from '../onnx/encoder.js';
import { inProcess, node } from '../runner/process.js';
import { race } from '../runner/race.js';
import { geometricMean, megabytes, number, row, table, times } from '../runner/report.js';
import { stage, stagingFolder } from '../runner/staging.js';

const ours = join(root, 'packages/onnxruntime/dist/index.js');
const script = `${new URL('../onnx/child.js', import.meta.url)}`;
/** Rounding moves no output this far, and a fault moves it further. */
const mostDistance = 0.5;

const seeded = (sizes) => ({
  ...sizes,
  inputs: [{ name: 'input_0', dtype: 'float32', shape: encoderShape(sizes), range: [-1, 1] }],
  write: (precision) =>
    join(stagingFolder, stage(`${precision}.onnx`, encoderToOnnx(sizes, precision))),
});

async function entrantsFor(model) {
  const sources = model.write
    ? { q8: model.write('int8'), q4: model.write('int4') }
    : { q8: await pathOf(model) };
  const entrant = (label, module, source, threads) => [
    label,
    inProcess({ label, module, script }, { file: { inputs: model.inputs }, source, threads }, node),
  ];
  const own = Object.entries(sources).flatMap(([kind, source]) => [
    entrant(kind, ours, source, 1),
    ...(model.tokens === 1 ? [] : [entrant(`${kind} on two`, ours, source, 2)]),
  ]);
  return Object.fromEntries([entrant('web', 'onnxruntime-web', sources.q8, 1), ...own]);
}

function checkOutputs(name, { web, ...others }) {
  for (const [label, { outputs }] of Object.entries(others)) {
    const [actual, expected] = [outputs, web.outputs].map((each) => Object.values(each)[0].data);
    const distance = relativeDistance(actual, expected);
    if (!(distance < mostDistance)) throw new Error(`${name} in ${label} is ${distance} away`);
  }
}

export async function run({ pace, select }) {
  const kinds = ['q8', 'q4'];
  const headings = kinds.flatMap((kind) => [`Our ${kind}`, 'Speed-up', 'Two threads', 'Peak MB']);
  table('In Node, on one thread', 'Model', 'Web q8', 'Peak MB', ...headings);
  const ratios = { q8: [], q4: [] };
  for (const model of select([quantizedMiniLm, ...encoders.map(seeded)])) {
    const result = await race(await entrantsFor(model), { ...pace, warmUpMs: pace.warmUpMs / 2 });
    checkOutputs(model.name, result);
    const { web } = result;
    const cells = kinds.flatMap((kind) => {
      const [one, two] = [result[kind], result[`${kind} on two`]];
      if (!one) return ['', '', '', ''];
      if (model.tokens !== 1) ratios[kind].push(web.ms / one.ms);
      return [
        number(one.ms),
        times(web.ms / one.ms),
        two ? times(one.ms / two.ms) : '',
        megabytes(one.peakBytes),
      ];
    });
    row(model.name, number(web.ms), megabytes(web.peakBytes), ...cells);
  }
  for (const kind of kinds.filter((each) => ratios[each].length > 0)) {
    console.log(
      `Geometric mean in ${kind}, without the single token: ${times(geometricMean(ratios[kind]))}`,
    );
  }
}
