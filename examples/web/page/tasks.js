/**
 * What the page can do with a picture. `input` makes the model's pixels, of at most `side` where
 * the model takes any size. `draw` paints the result on a canvas that holds the picture.
 */

import { canvasOf, fitted, pixelsOf, resized, shrunk } from './pictures.js';

/** MoveNet's joints: 0 to 4 are the face, then left and right from the shoulders to the ankles. */
const limbs = [
  { colour: '#ffd166', joints: [5, 6, 12, 11, 5] },
  { colour: '#ff6b4a', joints: [5, 7, 9] },
  { colour: '#ff6b4a', joints: [11, 13, 15] },
  { colour: '#4adede', joints: [6, 8, 10] },
  { colour: '#4adede', joints: [12, 14, 16] },
];
const leastJointScore = 0.25;

function drawPose(context, joints) {
  const side = Math.max(context.canvas.width, context.canvas.height);
  const points = joints.map(([y, x, score]) => score >= leastJointScore && [x * side, y * side]);
  Object.assign(context, { lineWidth: side / 120, lineCap: 'round', fillStyle: 'white' });
  for (const limb of limbs) {
    const path = limb.joints.map((joint) => points[joint]);
    context.strokeStyle = limb.colour;
    for (const [i, to] of path.entries()) {
      if (to && path[i - 1]) context.stroke(new Path2D(`M${path[i - 1]}L${to}`));
    }
  }
  for (const [x, y] of points.filter(Boolean)) {
    context.beginPath();
    context.arc(x, y, side / 120, 0, 2 * Math.PI);
    context.fill();
  }
  return `${points.filter(Boolean).length} of ${points.length} joints found`;
}

function drawPerson(context, mask) {
  const { width, height } = context.canvas;
  const backdrop = context.createLinearGradient(0, 0, width, height);
  backdrop.addColorStop(0, '#ff6b4a');
  backdrop.addColorStop(1, '#5b2a9d');
  context.globalCompositeOperation = 'destination-in';
  context.drawImage(canvasOf(mask), 0, 0, width, height);
  context.globalCompositeOperation = 'destination-over';
  context.fillStyle = backdrop;
  context.fillRect(0, 0, width, height);
  const opacity = mask.data.reduce((sum, byte) => sum + byte, 0) / (mask.width * mask.height * 255);
  return `people cover ${Math.round(100 * opacity)}%`;
}

function drawUpscaled(context, large) {
  Object.assign(context.canvas, { width: large.width, height: large.height });
  context.putImageData(large, 0, 0);
  return `${large.width / 2}×${large.height / 2} to ${large.width}×${large.height}`;
}

export const tasks = {
  upscale: {
    model: 'ESRGAN slim',
    sample: { url: 'photos/fixture.png' },
    input: (picture, side) => pixelsOf(shrunk(picture, side)),
    draw: drawUpscaled,
  },
  pose: {
    model: 'MoveNet Lightning',
    sample: { url: 'photos/sample2.jpg', crop: [560, 0, 800, 1350] },
    input: (picture) => pixelsOf(fitted(picture, 192), 192, 192),
    draw: drawPose,
  },
  segment: {
    model: 'MediaPipe Selfie',
    sample: { url: 'photos/sample6.jpg' },
    input: (picture) => pixelsOf(resized(picture, 256, 256)),
    draw: drawPerson,
  },
};
