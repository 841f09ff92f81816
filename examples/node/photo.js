import { existsSync, statSync } from 'node:fs';
import sharp from 'sharp';

/** A phone's photo fits. The result has four times the pixels, and all of them are in memory. */
const largestMegapixels = 50;

const refuse = (path) => (error) => {
  throw new Error(`${path} is not an image that can be read (${error.message.split('\n')[0]})`);
};

/** Decodes any common image to upright 8-bit RGBA, or throws with the reason. */
export async function readPhoto(path) {
  if (!existsSync(path)) throw new Error(`${path} does not exist`);
  if (statSync(path).isDirectory()) throw new Error(`${path} is a folder, not a photo`);

  const image = sharp(path, { limitInputPixels: false, failOn: 'error' });
  const { width, height, hasAlpha } = await image.metadata().catch(refuse(path));
  if (width * height > largestMegapixels * 1e6) {
    throw new Error(`${path} is ${width}×${height}: the limit is ${largestMegapixels} megapixels`);
  }
  const { data, info } = await image
    .autoOrient()
    .toColourspace('srgb')
    .ensureAlpha()
    .raw()
    .toBuffer({ resolveWithObject: true })
    .catch(refuse(path));
  return { data, width: info.width, height: info.height, hasAlpha };
}

export function writePng(path, { data, width, height }, hasAlpha) {
  const image = sharp(data, { raw: { width, height, channels: 4 } });
  return (hasAlpha ? image : image.removeAlpha()).png().toFile(path);
}
