// A page that uses vad-web as its own docs do, on a recording in the place of a microphone.
import { MicVAD, NonRealTimeVAD } from '@ricky0123/vad-web';
import { env } from 'onnxruntime-web';

const assets = '/node_modules/@ricky0123/vad-web/dist/';
const rate = 16_000;

/** A second of silence on each side of syllables: a buzz whose pitch and formants glide. */
function recording() {
  const samples = new Float32Array(4 * rate);
  for (let i = 0, phase = 0; i < 2 * rate; i++) {
    const time = i / rate;
    const pitch = 130 + 25 * Math.sin(9 * time);
    const formants = [550 + 200 * Math.sin(21 * time), 1500 + 450 * Math.cos(17 * time), 2600];
    phase += (2 * Math.PI * pitch) / rate;
    for (let harmonic = 1; harmonic < 28; harmonic++) {
      const gain = formants.reduce(
        (sum, formant, at) => sum + 1 / (1 + at) / (1 + ((harmonic * pitch - formant) / 90) ** 2),
        0,
      );
      samples[rate + i] +=
        0.12 * gain * Math.abs(Math.sin(4 * Math.PI * time)) * Math.sin(harmonic * phase);
    }
  }
  return samples;
}

async function segments() {
  const vad = await NonRealTimeVAD.new({ modelURL: `${assets}silero_vad_legacy.onnx` });
  const found = [];
  for await (const { start, end } of vad.run(recording(), rate)) found.push([start, end]);
  return found;
}

async function hearsSpeech() {
  const context = new AudioContext();
  const buffer = new AudioBuffer({ length: 4 * rate, sampleRate: rate });
  buffer.copyToChannel(recording(), 0);
  const [source, sink] = [
    new AudioBufferSourceNode(context, { buffer, loop: true }),
    context.createMediaStreamDestination(),
  ];
  source.connect(sink);
  const { promise, resolve } = Promise.withResolvers();
  const vad = await MicVAD.new({
    model: 'v6',
    baseAssetPath: assets,
    getStream: async () => sink.stream,
    onSpeechEnd: resolve,
  });
  await vad.start();
  source.start();
  return (await promise).length > 0;
}

globalThis.report = (async () => {
  env.wasm.wasmPaths = globalThis.wasmPaths;
  const found = await segments();
  return { found, heard: !globalThis.wasmPaths && (await hearsSpeech()) };
})();
