/** A source gives the current picture through `frame()`. A live one also has `stop()`. */

import { resized, shrunk } from './pictures.js';

const largestSide = 1024;

function still(bitmap) {
  const picture = shrunk(bitmap, largestSide);
  bitmap.close();
  return { frame: () => picture };
}

export async function samplePhoto({ url, crop = [] }) {
  const response = await fetch(url);
  return still(await createImageBitmap(await response.blob(), ...crop));
}

export async function userPhoto(file) {
  try {
    return still(await createImageBitmap(file));
  } catch {
    throw new Error(
      `“${file.name}” is not an image that this browser can read. Try a JPEG or PNG.`,
    );
  }
}

export async function camera() {
  const video = Object.assign(document.createElement('video'), { muted: true, playsInline: true });
  try {
    video.srcObject = await navigator.mediaDevices.getUserMedia({ video: { facingMode: 'user' } });
    await video.play();
  } catch (error) {
    throw new Error(`The camera did not start: ${error.message}.`);
  }
  return {
    live: true,
    frame: () => resized(video, video.videoWidth, video.videoHeight),
    stop() {
      for (const track of video.srcObject.getTracks()) track.stop();
    },
  };
}
