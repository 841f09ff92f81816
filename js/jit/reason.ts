/** Why a call cannot be replayed. It is thrown within js/jit, and never reaches the user. */
export class Reason {
  constructor(
    /** Completes the sentence "The call was not replayed, because…". */
    readonly text: string,
    /** False if the cause may go away, so that a later call is worth recording. */
    readonly isFinal = true,
  ) {}
}

export const forNow = (text: string) => new Reason(text, false);

/** Says what has changed since a recording, so that it no longer holds, or else returns null. */
export type Guard = () => string | null;

export function firstChange(guards: readonly Guard[]): string | null {
  for (const guard of guards) {
    const change = guard();
    if (change !== null) return change;
  }
  return null;
}
