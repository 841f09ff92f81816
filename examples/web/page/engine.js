/** Starts a backend in a worker of its own, so that the page never waits for a model. */
export async function startEngine(backend) {
  const worker = new Worker('worker.js', { type: 'module' });

  const ask = (...message) =>
    new Promise((resolve, reject) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => {
        port1.close();
        if ('error' in data) reject(new Error(data.error));
        else resolve(data.value);
      };
      worker.onerror = (event) => reject(new Error(event.message ?? 'A worker did not load.'));
      worker.postMessage(message, [port2]);
    });

  const { variant, threads } = await ask('start', backend);
  return {
    description: `${variant} · ${threads} ${threads === 1 ? 'thread' : 'threads'}`,
    infer: (task, image) => ask('infer', task, image),
    stop: () => worker.terminate(),
  };
}
