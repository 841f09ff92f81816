import * as commands from './commands.js';

const commandsByName = new Map(Object.entries(commands));

self.onmessage = async ({ data: [command, ...args], ports: [reply] }) => {
  const onProgress = (progress) => reply.postMessage({ progress });
  try {
    reply.postMessage({ value: await commandsByName.get(command)(...args, onProgress) });
  } catch (error) {
    reply.postMessage({ error: error.message });
  }
};
