/** Work that has given no sign of life for this long has probably hung. */
const patienceMs = 30_000;
const silence = `no answer in ${patienceMs / 1000} seconds`;

const megabytes = (bytes) => (bytes / 1e6).toFixed(1);
const amountOf = ({ received, total }) =>
  `${megabytes(received)}${total ? ` of ${megabytes(total)}` : ''}\u00a0MB`;

/** One thing that the page does for the visitor, as named steps. It can be cancelled at any step. */
export class Activity {
  isCancelled = false;
  #report;
  #interrupt;

  /** `report` receives the description of each step as it begins, and as it makes progress. */
  constructor(report) {
    this.#report = report;
  }

  /** `reason` is for the visitor, if it was not they who cancelled. */
  cancel(reason) {
    this.reason ??= reason;
    this.isCancelled = true;
    this.#interrupt?.(new Error('it was cancelled'));
  }

  /**
   * Waits for `work(onProgress)`, where `onProgress` is as for `download`. If the work fails or is
   * cancelled, `abandon` runs, and this throws an Error that names the step.
   *
   * `ifSilent` says what a long time without progress means: 'fail' for work that reports all its
   * progress, and 'warn' for work that may be slow unseen. A quiet step is not reported.
   */
  async step(description, work, { ifSilent, abandon, quiet = false } = {}) {
    if (this.isCancelled) throw new Error(`${description} was cancelled.`);
    if (!quiet) this.#report(`${description}…`);
    let timer;
    try {
      return await new Promise((resolve, reject) => {
        // A cancellation abandons the work at once, before the next activity can begin to use it.
        const interrupt = (error) => {
          if (this.#interrupt !== interrupt) return;
          this.#interrupt = undefined;
          abandon?.();
          reject(error);
        };
        this.#interrupt = interrupt;
        const onSilence = {
          fail: () => interrupt(new Error(`there was ${silence}`)),
          warn: () => this.#report(`${description}… Still waiting, with ${silence}.`),
        }[ifSilent];
        const restartTimer = () => {
          clearTimeout(timer);
          if (onSilence) timer = setTimeout(onSilence, patienceMs);
        };
        const onProgress = (progress) => {
          if (this.#interrupt !== interrupt) return;
          restartTimer();
          this.#report(`${description}… ${amountOf(progress)}`);
        };
        restartTimer();
        work(onProgress).then(resolve, interrupt);
      });
    } catch (error) {
      throw new Error(`${description} failed: ${error.message.replace(/\.$/, '')}.`);
    } finally {
      this.#interrupt = undefined;
      clearTimeout(timer);
    }
  }
}
