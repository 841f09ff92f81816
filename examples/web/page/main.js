import { startEngine } from './engine.js';
import { race } from './race.js';
import { camera, samplePhoto, userPhoto } from './sources.js';
import { showBusy, showResult } from './stage.js';
import { tasks } from './tasks.js';

const $ = (selector) => document.querySelector(selector);

/** The longest side that is upscaled, so that a photo is quick and the camera stays live. */
const upscaleSides = { still: 384, live: 128 };

const engine = startEngine('xnnpack');

/** The visitor's photo or camera. Until there is one, each task shows its sample. */
let chosenSource;
let isRacing = false;

/** Counts the calls of `refresh`, so that an older one knows to stop. */
let latestRefresh = 0;

const currentTask = () => $('[name=task]:checked').value;
const currentSource = () => chosenSource ?? samplePhoto(tasks[currentTask()].sample);

async function refresh() {
  const thisRefresh = ++latestRefresh;
  const task = currentTask();
  showBusy(true);
  const { live, frame } = await currentSource();
  do {
    const picture = frame();
    const input = tasks[task].input(picture, live ? upscaleSides.live : upscaleSides.still);
    const outcome = await (await engine).infer(task, input);
    if (thisRefresh !== latestRefresh) return;
    showResult({ task, picture, input, ...outcome });
    showBusy(false);
    await new Promise(requestAnimationFrame);
  } while (live && !isRacing && thisRefresh === latestRefresh);
}

function choose(source) {
  chosenSource?.stop?.();
  chosenSource = source;
  $('#camera').setAttribute('aria-pressed', Boolean(source?.live));
  return refresh();
}

async function runRace() {
  isRacing = true;
  try {
    await race(currentTask(), (await currentSource()).frame());
  } finally {
    isRacing = false;
  }
}

/** Runs what a visitor asked for, and tells them if it fails. */
async function attempt(action) {
  $('#message').textContent = '';
  try {
    await action();
  } catch (error) {
    showBusy(false);
    $('#message').textContent = error.message;
  }
}

function openFile(file) {
  if (file) attempt(async () => choose(await userPhoto(file)));
}

/** Ignores presses while `work` runs. Not `disabled`, which would drop the keyboard's focus. */
function onPress(button, work, then) {
  button.addEventListener('click', () => {
    if (button.ariaDisabled === 'true') return;
    button.ariaDisabled = 'true';
    attempt(async () => then(await work().finally(() => button.removeAttribute('aria-disabled'))));
  });
}

onPress($('#camera'), async () => (chosenSource?.live ? undefined : camera()), choose);
onPress($('#start-race'), runRace, refresh);
$('#tasks').addEventListener('change', () => attempt(refresh));
$('#open').addEventListener('click', () => $('#file').click());
$('#file').addEventListener('change', ({ target }) => {
  openFile(target.files[0]);
  target.value = '';
});

addEventListener('paste', (event) => openFile(event.clipboardData.files[0]));
addEventListener('dragover', (event) => {
  event.preventDefault();
  document.body.classList.add('dragging');
});
addEventListener('dragleave', () => document.body.classList.remove('dragging'));
addEventListener('drop', (event) => {
  event.preventDefault();
  document.body.classList.remove('dragging');
  openFile(event.dataTransfer.files[0]);
});

attempt(async () => {
  $('#engine').textContent = (await engine).description;
  await refresh();
});
