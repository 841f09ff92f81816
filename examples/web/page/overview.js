/** A small view of the whole picture, which marks the crop and lets the visitor move it. */

import { paint, shrunk } from './pictures.js';

const overview = document.querySelector('#overview');
const canvas = overview.querySelector('canvas');
const marker = overview.querySelector('span');

const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** The crop's centre and size, as shares of the picture's width and height. */
const marked = {};

const keptInside = (centre, size) => Math.max(size / 2, Math.min(centre, 1 - size / 2));

function mark(x, y) {
  Object.assign(marked, { x: keptInside(x, marked.width), y: keptInside(y, marked.height) });
  for (const [name, share] of Object.entries(marked)) marker.style.setProperty(`--${name}`, share);
}

export function showOverview({ original, picture }, crop) {
  overview.hidden = overview.disabled = !crop;
  if (!crop) return;
  paint(canvas, shrunk(picture, 256));
  const sides = [original.width, original.height];
  const [left, top, width, height] = crop.map((length, i) => length / sides[i % 2]);
  Object.assign(marked, { width, height });
  mark(left + width / 2, top + height / 2);
}

/** The overview stands for a picture or a task that the visitor has left, until the next result. */
export function disableOverview() {
  overview.disabled = true;
}

/** Calls `move` with the crop's new centre, as `[x, y]` from 0 to 1. */
export function onPick(move) {
  function pick(x, y) {
    // Some browsers still send clicks to the children of a disabled button.
    if (overview.disabled) return;
    // Safari does not focus a button that is clicked, and the arrow keys need that.
    overview.focus();
    mark(x, y);
    move([marked.x, marked.y]);
  }
  canvas.addEventListener('click', ({ offsetX, offsetY }) =>
    pick(offsetX / canvas.clientWidth, offsetY / canvas.clientHeight),
  );
  overview.addEventListener('keydown', (event) => {
    if (!(event.key in arrows)) return;
    event.preventDefault();
    const [right, down] = arrows[event.key];
    pick(marked.x + right * marked.width, marked.y + down * marked.height);
  });
}
