/** The card that shows the picture: its result, what it is waiting for, and what went wrong. */

import './divider.js';
import { showOverview } from './overview.js';
import { tasks } from './tasks.js';

const stage = document.querySelector('#stage');
const [before, after] = stage.querySelectorAll('.frame canvas');
const status = document.querySelector('#status span');
const caption = document.querySelector('#caption');
const credit = document.querySelector('#credit');
const message = document.querySelector('#message');
const retryButton = message.querySelector('button');

function setState(state, text = '') {
  stage.dataset.state = state;
  stage.ariaBusy = state === 'busy';
  if (status.textContent !== text) status.textContent = text;
}

export function showBusy(text) {
  setState('busy', text);
}

/** Takes the last result down, as it no longer belongs to what the visitor chose. */
export function showNothing() {
  setState('empty');
  caption.textContent = credit.textContent = '';
}

export function showPaused(text) {
  setState('paused', text);
}

export function showResult({ task, source, frame, input, result, ms, place }) {
  const { model, draw } = tasks[task];
  const finding = draw({ before, after }, frame, input, result);
  showOverview(frame, input.crop);
  setState('shown');
  stage.dataset.task = task;
  stage.style.setProperty('--ratio', after.width / after.height);
  caption.textContent = `${model} · ${finding} · ${ms.toFixed(0)}\u00a0ms ${place}`;
  credit.textContent = source.credit ? `Photo: ${source.credit}` : '';
}

export const isBusy = () => stage.dataset.state === 'busy';
export const isShown = () => stage.dataset.state === 'shown';

/** With `retry`, the message has a button that calls it. */
export function showMessage(text, retry) {
  message.hidden = false;
  message.querySelector('span').textContent = text;
  Object.assign(retryButton, { hidden: !retry, onclick: retry });
  message.scrollIntoView({ block: 'nearest' });
}

export function hideMessage() {
  message.hidden = true;
}
