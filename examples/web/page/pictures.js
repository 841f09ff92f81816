/** Draws anything drawable onto a new canvas of this size. */
export function resized(source, width, height) {
  const canvas = new OffscreenCanvas(
    Math.max(1, Math.round(width)),
    Math.max(1, Math.round(height)),
  );
  const context = canvas.getContext('2d', { willReadFrequently: true });
  context.imageSmoothingQuality = 'high';
  context.drawImage(source, 0, 0, canvas.width, canvas.height);
  return canvas;
}

/** Scales a picture so that its longer side is `side`. */
export function fitted(picture, side) {
  const scale = side / Math.max(picture.width, picture.height);
  return resized(picture, picture.width * scale, picture.height * scale);
}

export const shrunk = (picture, side) =>
  fitted(picture, Math.min(side, Math.max(picture.width, picture.height)));

/** A size larger than the canvas pads the pixels with black. */
export const pixelsOf = (canvas, width = canvas.width, height = canvas.height) =>
  canvas.getContext('2d').getImageData(0, 0, width, height);

export function canvasOf(pixels) {
  const canvas = new OffscreenCanvas(pixels.width, pixels.height);
  canvas.getContext('2d').putImageData(pixels, 0, 0);
  return canvas;
}
