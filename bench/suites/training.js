import { cpu, relaxed, simd128 } from '../runner/contenders.js';
import { inProcesses } from '../runner/process.js';
import { number, row, table, times } from '../runner/report.js';

export async function run({ race }) {
  const workload = { file: 'training', name: 'step' };
  const result = await race(inProcesses({ cpu, relaxed, simd128 }, workload));
  const title = 'A training step: 28×28 inputs, batch 32, 16 and 32 channels, one thread';
  table(title, 'Backend', 'Time', 'Speed-up');
  for (const [name, { ms }] of Object.entries(result)) {
    row(name, number(ms), times(result.cpu.ms / ms));
  }
}
