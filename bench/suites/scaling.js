import { relaxed } from '../runner/contenders.js';
import { inProcess } from '../runner/process.js';
import { number, row, table, times } from '../runner/report.js';
import { cases } from '../workloads/scaling.js';

export async function run({ race, select }) {
  const selected = select(cases);
  table(
    'Ten times the data',
    'Work',
    'Shape',
    'Time',
    'Time for 10×',
    'Growth',
    'Without upload and read',
  );
  for (const { name, shape } of selected) {
    const scaled = (factor) =>
      inProcess(relaxed, { file: 'scaling', name: 'scaled', args: [name, factor] });
    const { small, large } = await race({ small: scaled(1), large: scaled(10) });
    const growth = [large.ms / small.ms, large.kernelMs / small.kernelMs].map(times);
    row(name, `[${shape}]`, number(small.ms), number(large.ms), ...growth);
  }
}
