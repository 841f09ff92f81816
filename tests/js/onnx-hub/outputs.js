import { Generation } from '../../../common/onnx/generation.js';
import { runModel } from '../../../common/onnx/runtimes.js';

// "The quick brown fox jumps over the lazy dog.", as all-MiniLM-L6-v2 takes it.
const tokens = [101, 1996, 4248, 2829, 4419, 14523, 2058, 1996, 13971, 3899, 1012, 102];

const row = (valueFor) => ({
  type: 'int64',
  dims: [1, tokens.length],
  data: BigInt64Array.from(tokens, valueFor),
});

const sentence = {
  input_ids: row(BigInt),
  attention_mask: row(() => 1n),
  token_type_ids: row(() => 0n),
};

// "The Eiffel Tower is a wrought-iron lattice tower in Paris, France.", as SmolLM2 takes it.
const text = [
  504, 414, 46682, 18669, 314, 253, 34554, 29, 1009, 27672, 11637, 281, 7042, 28, 4649, 30,
];
const promptLength = 8;

/** Each runs a file, and gives a list of outputs that are compared one by one. */
export const outputsOf = {
  async encoder(ort, file) {
    const [{ last_hidden_state }] = await runModel(ort, file, [sentence]);
    return [Array.from(last_hidden_state.data)];
  },
  /** A prompt and a token take different loops. */
  async decoder(ort, file) {
    const session = await ort.InferenceSession.create(file);
    const generation = new Generation(ort, session);
    const logitsFor = async (ids) => [
      ...(await generation.feed(ids)).data.filter((_, i) => i % 64 === 0),
    ];
    const [prompt, tokens] = [await logitsFor(text.slice(0, promptLength)), []];
    for (const id of text.slice(promptLength)) tokens.push(...(await logitsFor([id])));
    await session.release();
    return [prompt, tokens];
  },
};
