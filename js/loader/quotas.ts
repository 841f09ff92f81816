/** What Linux allows this process. Elsewhere its files are missing, and nothing is limited. */
import { readSystemFile } from './host.js';

const megabyte = 2 ** 20;
const gigabyte = 2 ** 30;

/** Where each version of cgroups names the process's group, is mounted, and keeps its quota. */
const cgroupVersions = [
  {
    membership: /^\d+:(?:[^:]*,)?cpu(?:,[^:]*)?:(.*)$/m,
    mount: /^(?:\S+ ){3}(\S+) (\S+) .* - cgroup \S+ (?:\S*,)?cpu(?:,\S*)?$/gm,
    quotaAndPeriod: ['cpu.cfs_quota_us', 'cpu.cfs_period_us'],
  },
  {
    membership: /^0::(.*)$/m,
    mount: /^(?:\S+ ){3}(\S+) (\S+) .* - cgroup2 /gm,
    quotaAndPeriod: ['cpu.max'],
  },
];

/** The folders of a group and its ancestors, in a mount that shows the tree from `root` down. */
function foldersOf(group: string, root: string, mountPoint: string): string[] {
  const below = group.startsWith(root) ? group.slice(root.length) : '';
  const names = [mountPoint, ...below.split('/').filter(Boolean)];
  return names.map((_, depth) => names.slice(0, depth + 1).join('/'));
}

/** The cores' worth of time that the tightest enclosing cgroup grants. Node 20 ignores it. */
export function cpuQuota(): number {
  const groups = readSystemFile('/proc/self/cgroup');
  const mounts = readSystemFile('/proc/self/mountinfo');
  let cores = Infinity;
  for (const { membership, mount, quotaAndPeriod } of cgroupVersions) {
    const group = groups.match(membership)?.[1];
    if (group === undefined) continue;
    for (const [, root, mountPoint] of mounts.matchAll(mount)) {
      for (const folder of foldersOf(group, root, mountPoint)) {
        const words = quotaAndPeriod.flatMap((file) =>
          readSystemFile(`${folder}/${file}`).split(' '),
        );
        const [quota, period] = words.map(Number);
        // No quota is spelled 'max' or -1.
        if (quota > 0 && period > 0) cores = Math.min(cores, quota / period);
      }
    }
  }
  return cores;
}

/**
 * `ulimit -v` and `ulimit -d`. V8 reserves 10 GB of addresses for a wasm memory, of which 4 GB can
 * be data, and JavaScript's heap takes up to 4 GB of both.
 */
const memoryLimits = [
  { limit: /^Max address space +(\d+)/m, used: /^VmSize:\s+(\d+)/m, forOneThread: 14 * gigabyte },
  { limit: /^Max data size +(\d+)/m, used: /^VmData:\s+(\d+)/m, forOneThread: 8 * gigabyte },
];

/** Mostly malloc's arenas and V8's tables: up to 280 MB on Node 20, and 400 MB on Node 26. */
const reservedByWorker = 512 * megabyte;

/**
 * How many workers fit beside all that one thread could ever need. Trying is no way to find out, as
 * V8 aborts the process when a worker's reservation is refused.
 */
export function roomForWorkers(): number {
  const limits = readSystemFile('/proc/self/limits');
  const status = readSystemFile('/proc/self/status');
  const spare = memoryLimits.map(({ limit, used, forOneThread }) => {
    const usedBytes = Number(status.match(used)?.[1] ?? 0) * 1024;
    return Number(limits.match(limit)?.[1] ?? Infinity) - usedBytes - forOneThread;
  });
  return Math.max(0, Math.floor(Math.min(...spare) / reservedByWorker));
}
