// Published models from Hugging Face, beside onnxruntime-web.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { hubFiles, pathOf } from '../../../common/onnx/files.js';
import { ours, runModel } from '../../../common/onnx/runtimes.js';
import { inputsFor } from '../../../common/onnx/tensors.js';
import { unpackNpmPackage } from '../../../scripts/lib/engines.js';
import { assertAgrees, onOracle } from '../onnx/oracle.js';

const frameLength = 512;

/** The magnitudes of each half-overlapping frame under a Hann window. */
function spectrogram(wave) {
  const magnitudes = [];
  const angle = (2 * Math.PI) / frameLength;
  for (let start = 0; start + frameLength <= wave.length; start += frameLength / 2) {
    const frame = wave
      .slice(start, start + frameLength)
      .map((value, i) => value * (1 - Math.cos(angle * i)));
    for (let bin = 0; bin <= frameLength / 2; bin++) {
      const part = (basis) =>
        frame.reduce((sum, value, i) => sum + value * basis(angle * bin * i), 0);
      magnitudes.push(Math.hypot(part(Math.cos), part(Math.sin)));
    }
  }
  return magnitudes;
}

const lengthOf = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));

/** Kokoro is steady only with a style that it was trained on. A voice has one for each length of text. */
async function voiceFor(tokenCount) {
  const folder = await unpackNpmPackage({ name: 'kokoro-js', version: '1.2.1' });
  const styles = new Float32Array(
    new Uint8Array(readFileSync(join(folder, 'voices/af_heart.bin'))).buffer,
  );
  return {
    type: 'float32',
    dims: [1, 256],
    data: styles.slice(256 * (tokenCount - 2), 256 * (tokenCount - 1)),
  };
}

async function assertSpectraAgree(path, given, t) {
  const inputs = { ...given, style: await voiceFor(given.input_ids.data.length) };
  const results = [await runModel(ours, path, [inputs]), await onOracle(path, [inputs])];
  const [actual, expected] = results.map(([outputs]) => Object.values(outputs)[0]);
  assert.deepEqual(actual.dims, expected.dims);
  const [ourSpectrum, theirSpectrum] = [actual, expected].map(({ data }) => spectrogram(data));
  const distance =
    lengthOf(ourSpectrum.map((value, i) => value - theirSpectrum[i])) / lengthOf(theirSpectrum);
  t.diagnostic(`the spectra differ by ${distance} of their length`);
  assert.ok(distance < 0.1);
}

for (const file of hubFiles) {
  test(`${file.name} agrees with onnxruntime-web`, async (t) => {
    const path = await pathOf(file);
    if (file.bySpectrum) await assertSpectraAgree(path, inputsFor(file), t);
    else await assertAgrees(path, [inputsFor(file, 0), inputsFor(file, 1)], 1e-3);
  });
}
