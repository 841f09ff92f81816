import { backends } from './backends.js';
import { loaders } from './models.js';

const models = new Map();

const commands = {
  start: (backend) => backends[backend](),

  async infer(task, image) {
    if (!models.has(task)) models.set(task, await loaders[task]());
    const start = performance.now();
    const result = models.get(task)(image);
    return { result, ms: performance.now() - start };
  },
};

self.onmessage = async ({ data: [command, ...args], ports: [reply] }) => {
  try {
    reply.postMessage({ value: await commands[command](...args) });
  } catch (error) {
    reply.postMessage({ error: error.message });
  }
};
