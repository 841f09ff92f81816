/** The parts of `tf.node` that need TensorFlow's native library. Each says what to do instead. */

import { convertSavedModel as convert } from './other-formats.js';

const keepLogs =
  'Read the history that model.fit returns, or write the logs from callbacks: { onEpochEnd(epoch, logs) {} }';

function refuse(name: string, advice: string): (...args: unknown[]) => never {
  return () => {
    throw new Error(
      `tfjs-node-xnnpack has no tf.node.${name}, which needs native TensorFlow. ${advice}.`,
    );
  };
}

export const loadSavedModel = refuse('loadSavedModel', convert);
export const getMetaGraphsFromSavedModel = refuse('getMetaGraphsFromSavedModel', convert);
export const tensorBoard = refuse('tensorBoard', keepLogs);
export const summaryFileWriter = refuse('summaryFileWriter', keepLogs);

/** The number of SavedModels that are loaded, which none can be. */
export const getNumOfSavedModels = (): number => 0;
