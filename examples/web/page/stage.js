import { canvasOf } from './pictures.js';
import { tasks } from './tasks.js';

const stage = document.querySelector('#stage');
const [before, after] = stage.querySelectorAll('canvas');
const divider = stage.querySelector('input');
const caption = document.querySelector('#caption');

divider.addEventListener('input', () => stage.style.setProperty('--split', `${divider.value}%`));

function paint(canvas, picture) {
  Object.assign(canvas, { width: picture.width, height: picture.height });
  const context = canvas.getContext('2d');
  context.drawImage(picture, 0, 0);
  return context;
}

/** Shows a picture with a model's result over it. An upscale goes beside the model's input. */
export function showResult({ task, picture, input, result, ms }) {
  const { model, draw } = tasks[task];
  paint(before, canvasOf(input));
  const finding = draw(paint(after, picture), result);
  stage.dataset.task = task;
  stage.style.setProperty('--ratio', picture.width / picture.height);
  caption.textContent = `${model} · ${finding} · ${ms.toFixed(1)}\u00a0ms`;
}

export function showBusy(isBusy) {
  stage.setAttribute('aria-busy', isBusy);
}
