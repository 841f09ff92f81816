// An app of transformers.js that knows nothing of its runtime. It runs in Node and in a page.
import { env, pipeline, RawImage } from '@huggingface/transformers';

Object.assign(env, { allowLocalModels: true, allowRemoteModels: false, useBrowserCache: false });

/** In the size that the model takes, because the library resizes differently in Node and in a page. */
const stripes = (width, height) =>
  Uint8ClampedArray.from({ length: 3 * width * height }, (_, i) => (i % 51) * (i % 7));

/** By the model's folder: its task, and a use of the pipeline. */
const uses = {
  minilm: [
    'feature-extraction',
    async (embed) => {
      const texts = ['The cat sleeps.', 'A kitten is having a long nap on the sofa.'];
      return [...(await embed(texts, { pooling: 'mean', normalize: true })).data];
    },
  ],
  smollm: [
    'text-generation',
    async (generate) => {
      const answers = [];
      for (const content of ['What is the capital of France?', 'Describe a cat.']) {
        const [{ generated_text }] = await generate([{ role: 'user', content }], {
          max_new_tokens: 24,
        });
        answers.push(generated_text.at(-1).content);
      }
      return answers;
    },
  ],
  whisper: [
    'automatic-speech-recognition',
    async (listen, wave) => (await listen(Float32Array.from(wave), { language: 'en' })).text,
  ],
  direction: [
    'image-classification',
    (classify) => classify(new RawImage(stripes(192, 48), 192, 48, 3)),
  ],
};

/** Each choice is a model and a dtype, or none for the default. */
export async function runTasks(models, choices, wave) {
  env.localModelPath = models;
  const results = [];
  for (const [model, dtype] of choices) {
    const [task, use] = uses[model];
    const pipe = await pipeline(task, model, { dtype });
    results.push(await use(pipe, wave));
    await pipe.dispose();
  }
  return results;
}
