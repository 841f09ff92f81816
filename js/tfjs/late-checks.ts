// A replay need not wait for computed indices in order to check them. Its results then hold the
// checks, and pass them before their values go anywhere: to a read, to an op or to a variable.
import type { IndexCheck } from '../runtime/index-check.js';

export class LateChecks {
  /** The results of one replay share a group. */
  private readonly groups = new Map<object, { checks: readonly IndexCheck[]; holders: number }>();

  get isEmpty(): boolean {
    return this.groups.size === 0;
  }

  add(entries: readonly object[], checks: readonly IndexCheck[]): void {
    const group = { checks, holders: entries.length };
    for (const entry of entries) this.groups.set(entry, group);
  }

  of(entry: object): readonly IndexCheck[] | undefined {
    return this.isEmpty ? undefined : this.groups.get(entry)?.checks;
  }

  /** Throws if the entry's values came from a bad index. */
  verify(entry: object): void {
    const checks = this.of(entry);
    if (checks === undefined) return;
    for (const check of checks) check.verify();
    this.remove(entry);
  }

  remove(entry: object): void {
    const group = this.isEmpty ? undefined : this.groups.get(entry);
    if (group === undefined) return;
    this.groups.delete(entry);
    if (--group.holders === 0) for (const check of group.checks) check.abandon();
  }
}
