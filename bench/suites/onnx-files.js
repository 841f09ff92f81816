// The same .onnx files on onnxruntime-xnnpack, onnxruntime-web and onnxruntime-node.
// ONNX_FILES names a JSON list of more: each has a `name`, a `path` and `inputs`, as in common/onnx/files.js.
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { loadLayersModel } from '@tensorflow/tfjs-layers';
import { build } from 'esbuild';
import { launchChromium } from '../../common/browser.js';
import { findModel } from '../../common/models/catalogue.js';
import { packagedModel, packageFile } from '../../common/models/files.js';
import { hubFiles, packagedFiles, pathOf } from '../../common/onnx/files.js';
import { assertOutputsAgree } from '../../common/onnx/tensors.js';
import { binaryNames } from '../../scripts/lib/binaries.js';
import { capture } from '../../scripts/lib/commands.js';
import { installOnce } from '../../scripts/lib/lock.js';
import { cache, manifest, root } from '../../scripts/lib/paths.js';
import { layersToOnnx } from '../onnx/from-layers.js';
import { startBackend } from '../runner/backends.js';
import { cpu } from '../runner/contenders.js';
import { withBrowser } from '../runner/page.js';
import { inProcess, node } from '../runner/process.js';
import { race } from '../runner/race.js';
import {
  geometricMean,
  megabytes,
  number,
  row,
  table,
  threadCount,
  times,
} from '../runner/report.js';
import { stage, stagingFolder } from '../runner/staging.js';

const ourModule = join(root, 'packages/onnxruntime/dist/index.js');
/** The mean leaves out the files that onnxruntime-web runs in less than this. */
const leastMs = 5;

const mobileNet = {
  name: 'MobileNetV2',
  inputs: [{ name: 'input_0', dtype: 'float32', shape: [1, 3, 224, 224], range: [0, 1] }],
  async write() {
    await startBackend(cpu);
    const network = await loadLayersModel(packagedModel(findModel('nsfwjs-mobilenet_v2').file));
    return stage('mobilenet.onnx', layersToOnnx(network, [1, 224, 224, 3]));
  },
};

async function nativeModule() {
  const specifier = `onnxruntime-node@${manifest.devDependencies['onnxruntime-web'].replace(/\d+$/, 'x')}`;
  const folder = await installOnce(join(cache, specifier), (prefix) => {
    mkdirSync(prefix, { recursive: true });
    capture('npm', ['install', '--ignore-scripts', '--no-audit', '--prefix', prefix, specifier]);
  });
  return join(folder, 'node_modules/onnxruntime-node/dist/index.js');
}

/** Puts the file where both processes and pages find it, and returns its name there. */
async function staged(file, index) {
  if (file.write) return file.write();
  symlinkSync(await pathOf(file), join(stagingFolder, `${index}.onnx`));
  return `${index}.onnx`;
}

/** Prints a row for each file, once our outputs are seen to agree with onnxruntime-web's. */
async function compare(files, entrantsFor, moreCells, pace) {
  const ratios = [];
  for (const file of files) {
    const result = await race(entrantsFor(file), pace);
    const { ours, web } = result;
    if (ours.outputs && web.outputs && !file.bySpectrum)
      assertOutputsAgree(ours.outputs, web.outputs, file.tolerance);
    if (web.ms > leastMs) ratios.push(web.ms / ours.ms);
    const pair = (figure) => [
      number(web[figure]),
      number(ours[figure]),
      times(web[figure] / ours[figure]),
    ];
    row(file.name, ...pair('ms'), ...pair('firstMs'), ...moreCells(result));
  }
  console.log(`\nGeometric mean of the files over ${leastMs} ms: ${times(geometricMean(ratios))}`);
}

const headings = ['File', 'Web', 'Ours', 'Speed-up', 'First result: web', 'Ours', 'Speed-up'];

async function inNode(files, threads, pace) {
  const modules = { web: 'onnxruntime-web', ours: ourModule, native: await nativeModule() };
  const engine = { ...node, env: { ...process.env, ORT_DISABLE_TELEMETRY: '1' } };
  const script = new URL('../onnx/child.js', import.meta.url);
  const entrantsFor = (file) => {
    const workload = {
      file: { inputs: file.inputs },
      source: join(stagingFolder, file.stagedAs),
      threads,
    };
    const entrant = ([label, module]) => [
      label,
      inProcess({ label, module, script: `${script}` }, workload, engine),
    ];
    return Object.fromEntries(Object.entries(modules).map(entrant));
  };
  table(
    `In Node, on ${threadCount(threads)}`,
    ...headings,
    'Peak MB: web',
    'Ours',
    'onnxruntime-node',
    'Ours over it',
  );
  const more = ({ web, ours, native }) => [
    megabytes(web.peakBytes),
    megabytes(ours.peakBytes),
    number(native.ms),
    times(native.ms / ours.ms),
  ];
  await compare(files, entrantsFor, more, pace);
}

function inChromium(files, threads, pace) {
  return withBrowser(launchChromium, ({ version, inPage }) => {
    const entrantsFor = (file) => {
      const workload = { file: { inputs: file.inputs }, source: `/${file.stagedAs}`, threads };
      return Object.fromEntries(
        ['web', 'ours'].map((label) => [label, inPage({ label }, workload)]),
      );
    };
    table(`In ${version}, on ${threadCount(threads)}`, ...headings);
    return compare(files, entrantsFor, () => [], pace);
  });
}

async function printSizes() {
  const options = {
    bundle: true,
    splitting: true,
    minify: true,
    format: 'esm',
    outdir: 'bundles',
    write: false,
  };
  const { outputFiles } = await build({
    ...options,
    entryPoints: [ourModule],
    chunkNames: '[name].[hash]',
  });
  const kilobytes = (contents) =>
    number(contents.reduce((sum, each) => sum + gzipSync(each).length, 0) / 1000);
  const nameOf = ({ path }) => basename(path).split('.')[0];
  table('What a page downloads', 'Package', 'KB gzipped');
  const theirs = ['ort.wasm.bundle.min.mjs', 'ort-wasm-simd-threaded.wasm'];
  row(
    'onnxruntime-web/wasm',
    kilobytes(theirs.map((name) => readFileSync(packageFile(`onnxruntime-web/dist/${name}`)))),
  );
  for (const binary of binaryNames) {
    const needed = outputFiles.filter(
      (file) => nameOf(file) === binary || !binaryNames.includes(nameOf(file)),
    );
    row(`onnxruntime-xnnpack, ${binary}`, kilobytes(needed.map(({ contents }) => contents)));
  }
}

export async function run({ pace, select, selectEngines, threadCounts }) {
  const more = process.env.ONNX_FILES
    ? JSON.parse(readFileSync(process.env.ONNX_FILES, 'utf8'))
    : [];
  const all = [mobileNet, ...packagedFiles, ...hubFiles, ...more];
  const chosen = select(all);
  // A run of Kokoro takes seconds, so it races only when it is named.
  const files = chosen === all ? all.filter(({ bySpectrum }) => !bySpectrum) : chosen;
  for (const [index, file] of files.entries()) file.stagedAs = await staged(file, index);
  const shortPace = { ...pace, warmUpMs: pace.warmUpMs / 2 };
  const engines = selectEngines([
    { name: 'Node', compareIn: inNode },
    { name: 'Chromium', compareIn: inChromium },
  ]);
  for (const threads of threadCounts) {
    for (const { compareIn } of engines) await compareIn(files, threads, shortPace);
  }
  await printSizes();
}
