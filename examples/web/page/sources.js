/**
 * A source of pictures. `frame()` gives the `original`, a `picture` of it that is small enough to
 * show, and the `focus`, which is the point to crop around. `close()` frees the source.
 */

import { download } from '../download.js';
import { resized, shrunk } from './pictures.js';
import { samples } from './samples.js';

const largestShownSide = 1024;

function still(original) {
  const picture = shrunk(original, largestShownSide);
  return {
    focus: [0.5, 0.5],
    frame() {
      return { original, picture, focus: this.focus };
    },
    close: () => original.close(),
  };
}

export async function samplePhoto(task, onProgress) {
  const response = await download(`photos/${task}.png`, onProgress);
  const bitmap = await createImageBitmap(await response.blob());
  return { ...still(bitmap), credit: samples[task].photographer };
}

export async function visitorPhoto(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error('it is not an image that this browser can read. Try a JPEG or PNG');
  });
  return still(bitmap);
}

/** `onEnd` runs if the camera is unplugged, or the visitor takes the permission back. */
export async function camera(onEnd) {
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: 'user' } });
  const [track] = stream.getVideoTracks();
  const video = document.createElement('video');
  Object.assign(video, { muted: true, playsInline: true, srcObject: stream });
  track.onended = onEnd;
  return {
    isLive: true,
    focus: [0.5, 0.5],
    /** A muted camera, such as one behind a privacy switch, gives black frames. */
    hasPicture: () => !video.paused && video.videoWidth > 0 && !track.muted,
    async waitForPicture() {
      await video.play();
      if (track.muted) await new Promise((resolve) => track.addEventListener('unmute', resolve));
    },
    waitForChange: () =>
      new Promise((resolve) => {
        video.requestVideoFrameCallback(resolve);
        track.onmute = resolve;
      }),
    frame() {
      const { videoWidth: width, videoHeight: height } = video;
      const picture = resized(video, width, height, [0, 0, width, height]);
      return { original: picture, picture, focus: this.focus };
    },
    close: () => track.stop(),
  };
}
