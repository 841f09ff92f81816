import { startEngine } from './engine.js';
import { tasks } from './tasks.js';

const lanes = [...document.querySelectorAll('[data-backend]')];
const progress = document.querySelector('#race progress');
const verdict = document.querySelector('#verdict');

const rounds = 6;
const msPerRound = 350;

/** Small enough for the JavaScript backend to finish in seconds. */
const raceSide = 96;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Bars show speed, so the longest is the fastest. */
function chart(times) {
  for (const [i, lane] of lanes.entries()) {
    const ms = times[i];
    lane.querySelector('.time').textContent = ms ? `${ms.toFixed(ms < 100 ? 1 : 0)} ms` : '–';
    lane.style.setProperty('--speed', ms ? Math.min(...times) / ms : 0);
  }
}

function announce(model, [ours, incumbent, cpu]) {
  const ratio = Object.assign(document.createElement('strong'), {
    textContent: `${(incumbent / ours).toFixed(1)}×`,
  });
  const rest = `the speed of tfjs-backend-wasm, and ${Math.round(cpu / ours)}× that of cpu, on ${model}.`;
  verdict.replaceChildren(ratio, ' ', rest);
}

/**
 * The backends take turns, so that none competes with another for the cores and a drift in the
 * machine's speed meets all alike. One whose single run outlasts several rounds sits those out.
 */
async function runRounds(engines, task, input) {
  const times = engines.map(() => []);
  for (let round = 1; round <= rounds; round++) {
    for (const [i, engine] of engines.entries()) {
      while (sum(times[i]) < round * msPerRound)
        times[i].push((await engine.infer(task, input)).ms);
    }
    chart(times.map(median));
    progress.value = (round + 1) / (rounds + 1);
  }
  return times.map(median);
}

export async function race(task, picture) {
  const { model } = tasks[task];
  const input = tasks[task].input(picture, raceSide);
  const engines = [];
  chart([]);
  progress.value = 0;
  verdict.textContent = `Racing on ${model}…`;
  try {
    for (const lane of lanes) {
      const engine = await startEngine(lane.dataset.backend);
      engines.push(engine);
      lane.querySelector('.detail').textContent = engine.description;
      // The first run loads the model and warms the backend up.
      await engine.infer(task, input);
      progress.value += 1 / lanes.length / (rounds + 1);
    }
    announce(model, await runRounds(engines, task, input));
  } finally {
    for (const engine of engines) engine.stop();
  }
}
