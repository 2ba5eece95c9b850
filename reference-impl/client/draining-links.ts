import type { Link } from "../carriers/link.js";
import { TowlineError } from "../session/errors.js";
import type { Session } from "../session/session.js";

const CHECK_MS = 50;
/** More than a deploy ever needs, and a bound on what a server can make us keep by draining every session. */
const MAX_LINKS = 16;

/** Sessions whose server is draining. They take no new work, and each is closed once its open work is done (DRN-5). */
export class DrainingLinks {
  readonly #awaits: (session: Session) => boolean;
  /** Oldest first. */
  #links: Link[] = [];
  #timer: ReturnType<typeof setInterval> | undefined;

  constructor(awaits: (session: Session) => boolean) {
    this.#awaits = awaits;
  }

  add(link: Link): void {
    if (this.#links.push(link) > MAX_LINKS)
      this.#links.shift()?.close(new TowlineError("resource_exhausted", "too many sessions are draining"));
    this.#timer ??= setInterval(() => this.#closeWhere((s) => !s.busy && !this.#awaits(s)), CHECK_MS);
  }

  find(session: Session): Link | undefined {
    return this.#links.find((link) => link.session === session);
  }

  close(): void {
    this.#closeWhere(() => true);
  }

  #closeWhere(done: (session: Session) => boolean): void {
    for (const link of this.#links) if (done(link.session)) link.close();
    this.#links = this.#links.filter(({ session }) => !session.error);
    if (this.#links.length > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }
}
