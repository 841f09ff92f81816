// The programs of one backend's recordings. They are bounded together, so a function that is dropped
// without `disposeRecordings` costs memory only until newer recordings push its own out.
import type { Program } from '../runtime/program.js';
import type { Context } from '../tfjs/context.js';

const mostRecordings = 4096;
const mostBytes = 64 << 20;

const caches = new WeakMap<Context, RecordingCache>();

export class RecordingCache {
  /** The bytes of each. The least recently used comes first. */
  private readonly programs = new Map<Program, number>();
  private bytes = 0;

  private constructor(private readonly context: Context) {}

  static of(context: Context): RecordingCache {
    if (!caches.has(context)) caches.set(context, new RecordingCache(context));
    return caches.get(context) as RecordingCache;
  }

  /** Returns false if the program is gone. */
  use(program: Program): boolean {
    const bytes = this.programs.get(program);
    if (bytes === undefined) return false;
    this.programs.delete(program);
    this.programs.set(program, bytes);
    return true;
  }

  add(program: Program, bytes: number): void {
    this.programs.set(program, bytes);
    this.bytes += bytes;
    for (const oldest of this.programs.keys()) {
      if (this.programs.size <= mostRecordings && this.bytes <= mostBytes) break;
      this.remove(oldest);
    }
  }

  remove(program: Program): void {
    this.bytes -= this.programs.get(program) ?? 0;
    if (this.programs.delete(program)) program.dispose(this.context.runtime);
  }
}
