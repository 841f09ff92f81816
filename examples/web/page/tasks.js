/**
 * What the page can do with a frame (see sources.js).
 *
 * - `input` makes the model's `pixels`. `use` is 'photo', 'camera' or 'race', and sets their size:
 *   the camera must stay live, and tfjs-backend-cpu must finish the race in seconds.
 * - `draw` paints the result on the stage's canvases, and says in words what it shows.
 */

import { areaAround, canvasOf, fittedArea, padded, paint, pixelsOf, resized } from './pictures.js';

const sizeOf = ({ width, height }) => `${width}×${height}`;

const segment = {
  model: 'MediaPipe Selfie',

  input: ({ picture }) => ({ pixels: pixelsOf(padded(picture, 256, 256)) }),

  draw({ after }, { picture }, _, paddedMask) {
    const [left, top, maskWidth, maskHeight] = fittedArea(picture, paddedMask);
    const mask = canvasOf(paddedMask);
    const { width, height } = picture;
    const context = paint(after, picture);
    context.globalCompositeOperation = 'destination-in';
    context.drawImage(mask, left, top, maskWidth, maskHeight, 0, 0, width, height);
    const backdrop = context.createLinearGradient(0, 0, width, height);
    backdrop.addColorStop(0, '#ff6b4ad8');
    backdrop.addColorStop(1, '#5b2a9dd8');
    Object.assign(context, { globalCompositeOperation: 'destination-over', fillStyle: backdrop });
    context.fillRect(0, 0, width, height);
    context.drawImage(picture, 0, 0);

    let opacity = 0;
    for (let y = top; y < top + maskHeight; y++) {
      for (let x = left; x < left + maskWidth; x++) {
        opacity += paddedMask.data[4 * (y * paddedMask.width + x) + 3] / 255;
      }
    }
    return `people cover ${Math.round((100 * opacity) / (maskWidth * maskHeight))}%`;
  },
};

/** MoveNet's joints: 0 to 4 are the face, then left and right from the shoulders to the ankles. */
const limbs = [
  { colour: '#ffd166', joints: [5, 6, 12, 11, 5] },
  { colour: '#ff6b4a', joints: [5, 7, 9] },
  { colour: '#ff6b4a', joints: [11, 13, 15] },
  { colour: '#4adede', joints: [6, 8, 10] },
  { colour: '#4adede', joints: [12, 14, 16] },
];
const leastScore = 0.2;

/** A point is `[x, y]`, or false for a joint that was not found. */
function drawSkeleton(context, points) {
  const lineWidth = Math.max(context.canvas.width, context.canvas.height) / 160;
  Object.assign(context, { lineWidth, lineCap: 'round', fillStyle: 'white' });
  for (const limb of limbs) {
    const path = limb.joints.map((joint) => points[joint]);
    context.strokeStyle = limb.colour;
    for (const [i, to] of path.entries()) {
      if (to && path[i - 1]) context.stroke(new Path2D(`M${path[i - 1]}L${to}`));
    }
  }
  for (const [x, y] of points.filter(Boolean)) {
    context.beginPath();
    context.arc(x, y, lineWidth, 0, 2 * Math.PI);
    context.fill();
  }
}

const pose = {
  model: 'MoveNet MultiPose',

  /** The model misses a person who is much over 256 pixels tall, or who fills a narrow input. */
  input({ picture }, use) {
    const side = { photo: 256, camera: 192, race: 96 }[use];
    return { pixels: pixelsOf(padded(picture, side, side)) };
  },

  draw({ after }, { picture }, { pixels }, candidates) {
    const [left, top, width, height] = fittedArea(picture, pixels);
    const pointOf = ({ x, y, score }) =>
      score >= leastScore && [
        ((x * pixels.width - left) / width) * picture.width,
        ((y * pixels.height - top) / height) * picture.height,
      ];
    const context = paint(after, picture);
    const people = candidates.filter(({ score }) => score >= leastScore);
    const skeletons = people.map(({ joints }) => joints.map(pointOf));
    for (const points of skeletons) drawSkeleton(context, points);
    const jointCount = skeletons.flat().filter(Boolean).length;
    return `${people.length} ${people.length === 1 ? 'person' : 'people'}, ${jointCount} joints`;
  },
};

const upscale = {
  model: 'ESRGAN',

  /**
   * A larger picture is cropped. So few pixels of a large photo would show nothing that can be
   * recognised, so the crop spans an eighth to a quarter of it, and is reduced by a whole factor.
   */
  input({ original, focus }, use) {
    const mostWidth = { photo: 128, camera: 64, race: 24 }[use];
    const longerSide = Math.max(original.width, original.height);
    const factor = Math.max(1, Math.floor(longerSide / (4 * mostWidth)));
    const crop = areaAround(original, focus, factor * mostWidth, (factor * mostWidth * 3) / 4);
    const [, , width, height] = crop;
    const isWhole = width === original.width && height === original.height;
    const reduced = resized(original, Math.ceil(width / factor), Math.ceil(height / factor), crop);
    return { pixels: pixelsOf(reduced), crop: !isWhole && crop };
  },

  /** The rival is the browser's best stretch of the same pixels. */
  draw({ before, after }, { original }, { pixels, crop }, large) {
    paint(before, resized(canvasOf(pixels), large.width, large.height));
    paint(after, canvasOf(large));
    const growth = `${sizeOf(pixels)} to ${sizeOf(large)}`;
    if (!crop) return growth;
    const [, , width, height] = crop;
    const part = `${sizeOf({ width, height })} crop of ${sizeOf(original)}`;
    return `${part}${width > pixels.width ? ', reduced' : ''} · ${growth}`;
  },
};

export const tasks = { segment, pose, upscale };
