/** A piece of work. It holds a worker until its promise settles, and does not reject. */
export type Job = () => Promise<void>;

/** Runs a bounded number of jobs at once: interactive ones first, and equals in order (CMP-8). */
export class WorkQueue {
  readonly #interactive = new Set<Job>();
  readonly #background = new Set<Job>();
  #idleWorkers: number;
  #startQueued = false;

  constructor(concurrency: number) {
    this.#idleWorkers = concurrency;
  }

  add(job: Job, background: boolean): void {
    (background ? this.#background : this.#interactive).add(job);
    if (this.#startQueued) return;
    // Not at once, so that what came in the same batch is ranked, cancelled or made stale first.
    this.#startQueued = true;
    queueMicrotask(() => {
      this.#startQueued = false;
      this.#start();
    });
  }

  /** Makes sure that a job which has not started never does (CMP-9). */
  remove(job: Job): void {
    this.#interactive.delete(job);
    this.#background.delete(job);
  }

  #start(): void {
    while (this.#idleWorkers > 0) {
      const [job] = this.#interactive.size > 0 ? this.#interactive : this.#background;
      if (!job) return;
      this.remove(job);
      this.#idleWorkers--;
      void job().then(() => {
        this.#idleWorkers++;
        this.#start();
      });
    }
  }
}
