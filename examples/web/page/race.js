/** The card that times one model on three backends and under jit, each in a worker of its own. */

import { Engine, inWorker, threadCount } from './engine.js';
import { tasks } from './tasks.js';

const lanes = [...document.querySelectorAll('[data-backend]')];
const progress = document.querySelector('#race progress');
const verdict = document.querySelector('#verdict');
const button = document.querySelector('#start-race');

const rounds = 6;
const msPerRound = 350;
const mostThreads = 4;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Bars show speed, so the longest is the fastest. */
function chart(times) {
  for (const [i, lane] of lanes.entries()) {
    const ms = times[i];
    lane.querySelector('.time').textContent = ms ? `${ms.toFixed(ms < 100 ? 1 : 0)} ms` : '–';
    lane.style.setProperty('--speed', ms ? Math.min(...times.filter(Boolean)) / ms : 0);
  }
}

/** Marks the lane of the engine that is at work, if any. */
function markLane(engine) {
  for (const lane of lanes) lane.ariaBusy = lane.dataset.backend === engine?.backend;
}

export function showRaceStatus(text) {
  if (verdict.textContent !== text) verdict.textContent = text;
}

function announce(subject, [ours, , wasm], [jitMs, plainMs, wasmMs, cpuMs]) {
  const threads =
    ours.threads === wasm.threads
      ? `with ${threadCount(ours.threads)} each`
      : `but with ${threadCount(ours.threads)} against its ${wasm.threads}`;
  const ratio = document.createElement('strong');
  ratio.textContent = `${(wasmMs / jitMs).toFixed(1)}×`;
  verdict.replaceChildren(
    ratio,
    ` the speed of tfjs-backend-wasm, ${threads}, and ${Math.round(cpuMs / jitMs)}× that of ` +
      `tfjs-backend-cpu, on ${subject}. Without jit: ${(wasmMs / plainMs).toFixed(1)}×.`,
  );
}

/** tfjs-backend-wasm may take fewer threads than it is offered, so it goes first and sets the count. */
async function warmUp(activity, [jitted, plain, wasm, cpu], task, pixels) {
  let threads = Math.min(navigator.hardwareConcurrency, mostThreads);
  for (const engine of [wasm, jitted, plain, cpu]) {
    markLane(engine);
    engine.wantedThreads = threads;
    await engine.prepare(activity, task);
    threads = engine.threads;
    const lane = lanes.find(({ dataset }) => dataset.backend === engine.backend);
    lane.querySelector('.detail').textContent = engine.description;
    await engine.infer(activity, task, pixels);
    progress.value++;
  }
}

/**
 * The backends take turns, so that none competes with another for the cores and a drift in the
 * machine's speed meets all alike. One whose single run outlasts several rounds sits those out.
 */
async function runRounds(activity, engines, task, pixels) {
  const times = engines.map(() => []);
  for (let round = 1; round <= rounds; round++) {
    for (const [i, engine] of engines.entries()) {
      markLane(engine);
      while (sum(times[i]) < round * msPerRound) {
        times[i].push((await engine.infer(activity, task, pixels)).ms);
      }
      chart(times.map(median));
      progress.value++;
    }
  }
  return times.map(median);
}

function clear() {
  chart([]);
  for (const lane of lanes) lane.querySelector('.detail').textContent = '';
  Object.assign(progress, { max: lanes.length * (rounds + 1), value: 0 });
}

/** Runs a race on the frame that `loadFrame` gives. However it ends, the card says how. */
export async function race(activity, task, loadFrame) {
  const engines = lanes.map(({ dataset }) => new Engine(dataset.backend, inWorker));
  clear();
  verdict.classList.remove('failed');
  button.textContent = 'Stop the race';
  try {
    const { pixels } = tasks[task].input(await loadFrame(), 'race');
    await warmUp(activity, engines, task, pixels);
    const times = await runRounds(activity, engines, task, pixels);
    announce(`${tasks[task].model} at ${pixels.width}×${pixels.height}`, engines, times);
  } catch (error) {
    clear();
    verdict.classList.toggle('failed', !activity.isCancelled);
    const stopped = `The race was stopped${activity.reason ? `, because ${activity.reason}` : ''}.`;
    showRaceStatus(activity.isCancelled ? stopped : error.message);
  } finally {
    for (const engine of engines) engine.stop();
    markLane();
    button.textContent = 'Start the race';
  }
}
