// 32 clients at once, beside the same requests one by one.
import { relaxed } from '../runner/contenders.js';
import { callInProcess } from '../runner/process.js';
import { median } from '../runner/race.js';
import { megabytes, number, row, table, threadCount, times } from '../runner/report.js';

function printRuns(title, runs) {
  const [alone, together] = ['alone', 'together'].map(
    (side) => (figure) => median(runs.map((pair) => pair[side][figure])),
  );
  const both = (figure, format) => [alone(figure), together(figure)].map(format);
  const ratio = (figure) => median(runs.map((pair) => pair.together[figure] / pair.alone[figure]));
  // The heap never shrinks, so only the first run one by one shows its own.
  const heaps = [runs[0].alone.heapBytes, runs.at(-1).together.heapBytes];
  table(title, 'Measure', 'One by one', '32 at once', 'Ratio');
  row("The longest wait, beyond the callers' JavaScript", ...both('longestWaitMs', number), '');
  row("A short request's 95th percentile", ...both('shortMs', number), '');
  row("A long request's median", ...both('longMs', number), '');
  row('All requests', ...both('ms', number), times(ratio('ms')));
  row(
    'Peak of tensors and cache, in MB',
    ...both('peakBytes', megabytes),
    times(ratio('peakBytes')),
  );
  row('The heap, in MB', ...heaps.map(megabytes), times(heaps[1] / heaps[0]));
}

export async function run({ pace, threadCounts }) {
  const args = [{ pairs: Math.ceil(pace.rounds / 2), requestsEach: 4 }];
  for (const threads of threadCounts) {
    const runs = await callInProcess(
      { ...relaxed, threads },
      { file: 'server', name: 'server', args },
    );
    printRuns(`A server on ${threadCount(threads)}`, runs);
  }
}
