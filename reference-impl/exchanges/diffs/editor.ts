import { DiffsRequestSchema, DiffsResponseSchema } from "../../../gen/towline/v1/diffs_pb.js";
import type { Channel } from "../../session/channel.js";
import { TowlineError } from "../../session/errors.js";
import type { Session } from "../../session/session.js";
import { KINDS } from "../kinds.js";
import { readMessage, sendMessage } from "../messages.js";
import { checkDiff, checkWorkspace, DIFF_KINDS, type Diff, type IdentifiedDiff } from "./diff.js";

const RETRY_MS = 1000;

interface Unanswered {
  readonly diff: IdentifiedDiff;
  resolve(version: number): void;
  reject(error: unknown): void;
}

/** The editor's end of one workspace's log. It keeps each diff until it is answered, across sessions (DIF-6). */
export class DiffSender {
  readonly #workspace: string;
  /** By id, in the order in which they were applied. */
  readonly #unanswered = new Map<string, Unanswered>();
  #channel: Channel | undefined;
  #session: Session | undefined;
  #retry: ReturnType<typeof setTimeout> | undefined;

  constructor(workspace: string) {
    checkWorkspace(workspace);
    this.#workspace = workspace;
  }

  record(applied: Diff, session: Session | undefined): Promise<number> {
    return new Promise((resolve, reject) => {
      const diff = { ...applied, id: crypto.randomUUID() };
      checkDiff(diff);
      const entry = { diff, resolve, reject };
      this.#unanswered.set(diff.id, entry);
      if (this.#channel && !this.#channel.closed) this.#send(this.#channel, entry);
      else if (session) this.resume(session);
    });
  }

  /** Whether an answer is still to come on `session`. */
  awaits(session: Session): boolean {
    return this.#session === session && this.#channel?.closed === false && this.#unanswered.size > 0;
  }

  /**
   * Sends whatever is unanswered on a new channel, unless one is open on this session. A draining server may still be
   * recording the same diffs, and as both get them in one order, the log has that order (DRN-4).
   */
  resume(session: Session): void {
    clearTimeout(this.#retry);
    if (this.#session !== session) {
      this.#channel?.cancel();
      this.#channel = undefined;
      this.#session = session;
    }
    if (this.#unanswered.size === 0 || session.error || this.#channel?.closed === false) return;
    try {
      const channel = session.open(KINDS.diffs, { standing: true });
      this.#channel = channel;
      channel.observer = () => this.#read(channel, session);
      sendMessage(channel, DiffsRequestSchema, { body: { case: "workspace", value: this.#workspace } });
      for (const entry of this.#unanswered.values()) this.#send(channel, entry);
    } catch {
      // The session has no room for another channel just now.
      this.#retry = setTimeout(() => this.resume(session), RETRY_MS);
    }
  }

  /** Gives up on whatever is unanswered. */
  fail(error: unknown): void {
    clearTimeout(this.#retry);
    for (const { reject } of this.#unanswered.values()) reject(error);
    this.#unanswered.clear();
  }

  #send(channel: Channel, { diff, reject }: Unanswered): void {
    try {
      sendMessage(channel, DiffsRequestSchema, {
        body: { case: "diff", value: { ...diff, kind: DIFF_KINDS[diff.kind] } },
      });
    } catch (error) {
      this.#unanswered.delete(diff.id);
      reject(error);
    }
  }

  #read(channel: Channel, session: Session): void {
    for (
      let next = readMessage(channel, DiffsResponseSchema);
      next;
      next = readMessage(channel, DiffsResponseSchema)
    ) {
      this.#unanswered.get(next.id)?.resolve(next.version);
      this.#unanswered.delete(next.id);
    }
    if (!channel.closed || channel !== this.#channel || session.error || this.#unanswered.size === 0) return;
    if (channel.error?.code === "unavailable") this.#retry = setTimeout(() => this.resume(session), RETRY_MS);
    else
      this.fail(channel.error ?? new TowlineError("internal", "the server ended the log without answering"));
  }
}
