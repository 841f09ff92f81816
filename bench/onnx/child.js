// The process of one entrant of a suite of .onnx files. Unlike ../runner/child.js, it loads no TensorFlow.js.
import { existsSync, readFileSync } from 'node:fs';
import { enterDecoder } from './decoder-entrant.js';
import { enterFile } from './entrant.js';

/** Linux starts a child's `maxRSS` at its parent's size, and this figure at zero. */
function peakBytes() {
  const status = existsSync('/proc/self/status') && readFileSync('/proc/self/status', 'utf8');
  return (
    1024 * (status ? Number(status.match(/VmHWM:\s*(\d+)/)[1]) : process.resourceUsage().maxRSS)
  );
}

let entrant;

const commands = {
  async start({ contender, workload }) {
    const importRuntime = () => import(contender.module).then((ort) => ort.default ?? ort);
    entrant = await (workload.file ? enterFile : enterDecoder)(importRuntime, workload);
  },
  round: (ms) => entrant.round(ms),
  finish: () => ({ peakBytes: peakBytes(), ...entrant.finish() }),
};

process.on('message', async ([command, argument]) => {
  try {
    process.send({ value: await commands[command](argument) });
  } catch (error) {
    process.send({ error: error.message });
  }
});
