import { canShareMemory, containerMemoryBytes, coreCount, environmentVariable } from './host.js';
import { cpuQuota, roomForWorkers } from './quotas.js';

/** Past this, most layers are too small to share and the spinning workers only burn power. */
const mostDefaultThreads = 8;
const mostThreads = 64;
/** A worker holds about 10 MB, which must stay a small part of a container's memory. */
const memoryForEachThread = 128 * 2 ** 20;
const variable = 'TFJS_XNNPACK_THREADS';

function fromEnvironment(): number | undefined {
  const text = environmentVariable(variable)?.trim();
  if (!text) return undefined;
  if (/^\d+$/.test(text) && Number(text) > 0) return Number(text);
  throw new Error(`${variable} must be a whole number from 1 up, not '${text}'`);
}

function byDefault(): number {
  const byMemory = containerMemoryBytes() / memoryForEachThread;
  return Math.min(mostDefaultThreads, coreCount(), cpuQuota(), byMemory);
}

/** The threads to start with, the calling one included. */
export function chooseThreadCount(requested: number | undefined): number {
  // Asking loads modules of Node, which takes a twentieth of a start.
  if (requested === 1 || !canShareMemory()) return 1;
  const wanted = requested ?? fromEnvironment() ?? byDefault();
  return wanted < 2 ? 1 : Math.min(Math.floor(wanted), mostThreads, 1 + roomForWorkers());
}
