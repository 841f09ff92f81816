// Apps written for the incumbent, with the tarball installed under its name.
import assert from 'node:assert/strict';
import { cpSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import sharp from 'sharp';
import { appWithTarball, assertRan } from '../support/installed-app.js';
import { checkout, inFreshNode, runNode } from '../support/node-process.js';

const incumbent = '@tensorflow/tfjs-backend-wasm';
const app = await appWithTarball(incumbent);
const inApp = { cwd: app };

const folders = {
  "the incumbent's binaries": join(checkout, 'node_modules', incumbent, 'dist/'),
  nothing: join(app, 'missing/'),
};
for (const specifier of [incumbent, `${incumbent}/dist/index.js`]) {
  for (const [content, folder] of Object.entries(folders)) {
    test(`${specifier} runs with setWasmPaths on a folder that holds ${content}`, async () => {
      assertRan((await runNode(['node.js', specifier, folder], inApp)).result);
    });
  }
}

async function detectFaces(tf, backend, models, { width, height }) {
  const { readFileSync } = await import('node:fs');
  const { default: faceapi } = await import('./face-api.cjs');
  await tf.setBackend(backend);
  await faceapi.nets.tinyFaceDetector.loadFromDisk(models);
  await faceapi.nets.faceLandmark68TinyNet.loadFromDisk(models);
  const photo = tf.tensor(readFileSync('photo.rgb'), [height, width, 3], 'int32');
  const options = new faceapi.TinyFaceDetectorOptions({ inputSize: 320 });
  const faces = await faceapi.detectAllFaces(photo, options).withFaceLandmarks(true);
  return {
    variant: tf.backend().variant,
    faces: faces.map(({ detection: { score, box }, landmarks }) => ({
      score,
      pixels: [box.topLeft, box.bottomRight, ...landmarks.positions].flatMap(({ x, y }) => [x, y]),
    })),
  };
}

test('face-api runs unchanged, and finds the faces that it finds on cpu', async () => {
  const faceApi = join(checkout, 'node_modules/@vladmandic/face-api');
  cpSync(join(faceApi, 'dist/face-api.node-wasm.js'), join(app, 'face-api.cjs'));
  const photo = sharp(join(faceApi, 'demo/sample1.jpg')).resize(640).raw();
  const { data, info: size } = await photo.toBuffer({ resolveWithObject: true });
  writeFileSync(join(app, 'photo.rgb'), data);
  const detectOn = async (backend) =>
    (await inFreshNode(detectFaces, [backend, join(faceApi, 'model'), size], inApp)).result;
  const [ours, cpu] = await Promise.all(['wasm', 'cpu'].map(detectOn));

  assert.match(ours.variant, /simd/);
  assert.ok(cpu.faces.length > 1);
  assert.equal(ours.faces.length, cpu.faces.length);
  cpu.faces.forEach(({ score, pixels }, face) => {
    assert.ok(Math.abs(ours.faces[face].score - score) < 1e-4);
    const errors = pixels.map((pixel, i) => Math.abs(ours.faces[face].pixels[i] - pixel));
    assert.ok(Math.max(...errors) < 0.05, `face ${face} is off by ${Math.max(...errors)} pixels`);
  });
});
