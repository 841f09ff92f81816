// Training steps on one thread: beside cpu, and plainly and under jit beside another built copy.
import { mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { root } from '../../scripts/lib/paths.js';
import { cpu, jitted, relaxed, simd128 } from '../runner/contenders.js';
import { inProcesses } from '../runner/process.js';
import { megabytes, number, row, table, times } from '../runner/report.js';
import { snapshot } from './against.js';

const workload = (name, ...args) => ({ file: 'training', name, args });
const ways = { plain: relaxed, jit: jitted };

/** A step takes up to a second, and jit replays only from the fourth on. */
const slowPace = { warmUpMs: 3500, rounds: 7, roundMs: 1 };

async function convnet(race) {
  const result = await race(inProcesses({ cpu, relaxed, simd128 }, workload('step')));
  const title = 'A training step: 28×28 inputs, batch 32, 16 and 32 channels, one thread';
  table(title, 'Backend', 'Time', 'Speed-up');
  for (const [name, { ms }] of Object.entries(result)) {
    row(name, number(ms), times(result.cpu.ms / ms));
  }
}

async function fineTuning(race, entryPoint) {
  const title = "Fine-tuning MobileNetV2's last three blocks at 224×224, one thread";
  table(title, 'Batch', 'Way', 'Time', 'Peak MB', 'Time, other', 'Peak MB, other', 'Gain');
  for (const batch of [16, 32]) {
    // At batch 32 the first release runs out of memory.
    const others = entryPoint && batch === 16 ? { other: { ...relaxed, entryPoint } } : {};
    const entrants = inProcesses({ ...ways, ...others }, workload('fineTune', batch));
    const { other = {}, ...ours } = await race(entrants, slowPace);
    for (const [way, { ms, peakRssBytes }] of Object.entries(ours)) {
      const theirs = [number(other.ms), megabytes(other.peakRssBytes), times(other.ms / ms)];
      row(batch, way, number(ms), megabytes(peakRssBytes), ...theirs);
    }
  }
}

async function layerNorm(race, entryPoint) {
  const sides = { ...ways, ...(entryPoint && { other: { ...relaxed, entryPoint } }) };
  const entrants = Object.entries(sides).flatMap(([way, contender]) =>
    [true, false].flatMap((isStock) =>
      Object.entries(
        inProcesses({ [`${way} ${isStock}`]: contender }, workload('transformerStep', isStock)),
      ),
    ),
  );
  const result = await race(Object.fromEntries(entrants));
  const title = "A small transformer's step: two blocks, 32 × 64 tokens of width 64, one thread";
  table(title, 'Way', 'tf.layers.layerNormalization', 'A norm in plain ops', 'Ratio');
  for (const way of Object.keys(sides)) {
    const [stock, written] = [true, false].map((isStock) => result[`${way} ${isStock}`].ms);
    row(way, number(stock), number(written), times(stock / written));
  }
}

const parts = [
  { name: 'convnet', run: convnet },
  { name: 'fine-tuning', run: fineTuning },
  { name: 'layer norm', run: layerNorm },
];

export async function run({ race, select, other }) {
  const folder = mkdtempSync(join(root, 'build/against-'));
  try {
    const dist = other.dist && resolve(process.env.INIT_CWD ?? '', other.dist);
    const entryPoint = dist && snapshot(dist, folder);
    if (dist) console.log("The other copy runs plainly. A gain is its time over this checkout's.");
    for (const part of select(parts)) await part.run(race, entryPoint);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
