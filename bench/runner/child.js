/** The process of one entrant. It answers each message from `process.js` with one of its own. */

import { enter } from './timing.js';

let entrant;
let peakRssBytes = 0;

const commands = {
  async start({ contender, workload: { file, name, args = [] } }) {
    const prepare = async () => (await import(`../workloads/${file}.js`))[name](...args);
    entrant = await enter(contender, prepare);
  },
  round: (ms) => entrant.round(ms),
  // Sampled after each command: Linux starts a child's `maxRSS` at its parent's size.
  finish: () => ({ ...entrant.once, peakRssBytes }),
};

process.on('message', async ([command, argument]) => {
  try {
    const value = await commands[command](argument);
    peakRssBytes = Math.max(peakRssBytes, process.memoryUsage.rss());
    process.send({ value });
  } catch (error) {
    process.send({ error: error.message });
  }
});
