// The codecs of packages/tfjs-node on a phone's photo, beside those of another checkout.
import { existsSync, mkdirSync, readdirSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import sharp from 'sharp';
import { packageFile } from '../../common/models/files.js';
import { run as runCommand } from '../../scripts/lib/commands.js';
import { root } from '../../scripts/lib/paths.js';
import { bare } from '../runner/contenders.js';
import { callInProcess, inProcess, node } from '../runner/process.js';
import { megabytes, number, row, table, times } from '../runner/report.js';
import { stage, stagingFolder } from '../runner/staging.js';

const size = { width: 4032, height: 3024, channels: 3 };

/** Twelve photos side by side. One enlarged photo would have too little detail to be typical. */
async function mosaic() {
  const side = size.width / 4;
  const folder = packageFile('tabler-ui/src/demo/photos');
  const names = readdirSync(folder).filter((name) => name.endsWith('-1500.jpg'));
  const tileOf = async (name, index) => ({
    input: await sharp(join(folder, name)).resize(side, side).raw().toBuffer(),
    raw: { width: side, height: side, channels: 3 },
    left: (index % 4) * side,
    top: Math.floor(index / 4) * side,
  });
  const tiles = await Promise.all(names.sort().slice(0, 12).map(tileOf));
  const canvas = sharp({ create: { ...size, background: 'black' } });
  return sharp(await canvas.composite(tiles).removeAlpha().raw().toBuffer(), { raw: size });
}

async function stageFiles() {
  const photo = await mosaic();
  const save = async (name, image) => join(stagingFolder, stage(name, await image.toBuffer()));
  return {
    JPEG: await save('photo.jpg', photo.clone().jpeg({ quality: 92 })),
    'progressive JPEG': await save(
      'progressive.jpg',
      photo.clone().jpeg({ quality: 92, progressive: true }),
    ),
    PNG: await save('photo.png', photo.clone().png({ adaptiveFiltering: true })),
  };
}

const workloads = [
  ['JPEG', 'decode', 'JPEG', 1, 'decode'],
  ['JPEG with ratio 8', 'decode', 'JPEG', 8, 'decode'],
  ['Progressive JPEG', 'decode', 'progressive JPEG', 1, 'decode'],
  ['PNG', 'decode', 'PNG', 1, 'decode'],
  ['JPEG to a 224×224 input', 'decode', 'JPEG', 1, 'input'],
  ['encodeJpeg', 'encode', 'JPEG', 'encodeJpeg'],
  ['encodePng', 'encode', 'JPEG', 'encodePng'],
].map(([name, workload, file, ...args]) => ({ name, workload, file, args }));

/** A checkout's package, and the settings of a process in which it finds that checkout's backend. */
function sideOf(label, checkout) {
  const folder = join(checkout, 'packages/tfjs-node');
  if (!existsSync(join(folder, 'dist/index.js'))) {
    throw new Error(`run \`npm run setup && npm pack ./packages/tfjs-node\` in ${checkout} first`);
  }
  const NODE_PATH = join(stagingFolder, label);
  mkdirSync(NODE_PATH);
  symlinkSync(checkout, join(NODE_PATH, 'tfjs-backend-xnnpack'));
  const env = { ...process.env, NODE_PATH, TFJS_XNNPACK_THREADS: '1' };
  return { label, folder, engine: { ...node, env, execArgv: [...node.execArgv, '--expose-gc'] } };
}

const workloadOf = (name, ...args) => ({ file: 'images', name, args });

export async function run({ race, select, other }) {
  runCommand(process.execPath, ['scripts/build-tfjs-node.js']);
  const sides = [sideOf('ours', root)];
  if (other.dist) sides.push(sideOf('other', resolve(process.env.INIT_CWD ?? '', other.dist)));
  const files = await stageFiles();

  table('12 megapixels, on one thread', 'Work', 'Ours', 'The other checkout', 'Speed-up');
  for (const { name, workload, file, args } of select(workloads)) {
    const entrants = sides.map(({ label, folder, engine }) => [
      label,
      inProcess(bare, workloadOf(workload, folder, files[file], ...args), engine),
    ]);
    const { ours, other } = await race(Object.fromEntries(entrants), { rounds: 5, warmUpMs: 300 });
    row(name, number(ours.ms), number(other?.ms), times(other?.ms / ours.ms));
  }

  const headings = ['Peak', 'Stays', 'Peak, other', 'Stays, other'];
  table('MB of memory, from the file to a 224×224 input', 'File', ...headings);
  for (const [name, path] of Object.entries(files)) {
    const figures = [];
    for (const { folder, engine } of sides) {
      figures.push(await callInProcess(bare, workloadOf('memory', folder, path), engine));
    }
    row(name, ...[0, 1].flatMap((at) => [figures[at]?.peak, figures[at]?.kept].map(megabytes)));
  }
}
