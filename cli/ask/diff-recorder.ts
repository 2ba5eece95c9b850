import { once } from "node:events";
import { type Client, type Diff, TowlineError } from "../../reference-impl/client/index.js";
import { messageOf } from "../../reference-impl/session/errors.js";

/** Sends a workspace's diffs to the server's log, and keeps count of those that are not known to be in it. */
export class DiffRecorder {
  readonly #client: Pick<Client, "recordDiff">;
  readonly #workspace: string;
  readonly #answers: Promise<void>[] = [];
  #confirmed = 0;
  #error: unknown;

  constructor(client: Pick<Client, "recordDiff">, workspace: string) {
    this.#client = client;
    this.#workspace = workspace;
  }

  get unrecorded(): number {
    return this.#answers.length - this.#confirmed;
  }

  record(diff: Diff): void {
    const answer = this.#client.recordDiff(this.#workspace, diff).then(
      () => void this.#confirmed++,
      (error: unknown) => {
        this.#error ??= error;
      },
    );
    this.#answers.push(answer);
  }

  /** Waits for the server's answers, or for `patience` to run out. Returns a warning if any diff is unconfirmed. */
  async settle(patience: AbortSignal): Promise<string | undefined> {
    if (!patience.aborted) await Promise.race([Promise.all(this.#answers), once(patience, "abort")]);
    if (this.unrecorded === 0) return undefined;
    if (this.#error instanceof TowlineError && this.#error.code === "unimplemented")
      return "this server keeps no diff log, so the changes were applied but not recorded";
    const reason = this.#error === undefined ? "it did not answer in time" : messageOf(this.#error);
    return `the server did not confirm ${this.unrecorded} of ${this.#answers.length} applied changes, so its diff log may lack them: ${reason}`;
  }
}
