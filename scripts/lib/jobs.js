import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { announce } from './commands.js';
import { root } from './paths.js';

/** Prints the output in one piece at the end, so that it does not mix with another job's. */
async function runJob({ title, command: [program, ...args], variables }) {
  announce(`Starting ${title}`);
  const start = performance.now();
  const child = spawn(program, args, {
    cwd: root,
    env: { ...process.env, ...variables },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = [];
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => output.push(data));
  const [status] = await once(child, 'close');
  const seconds = (performance.now() - start) / 1000;
  process.stdout.write(Buffer.concat(output));
  announce(`${status === 0 ? 'Passed' : 'FAILED'} in ${Math.round(seconds)} s: ${title}`);
  return { hasPassed: status === 0, seconds };
}

/**
 * Runs jobs in their order, several at once, and goes on past a failure. Returns each job with its
 * outcome. There is one lane more than there are cores, as many jobs wait for npm or a browser.
 */
export async function runJobs(jobs) {
  const queue = [...jobs];
  const ended = [];
  async function lane() {
    for (let job = queue.shift(); job; job = queue.shift()) {
      ended.push({ ...job, ...(await runJob(job)) });
    }
  }
  await Promise.all(Array.from({ length: availableParallelism() + 1 }, lane));
  return ended;
}
