import { messageOf, TowlineError } from "../../session/errors.js";

/** A bearer token, or a function that gives one. `refresh` is true when the last one was refused. */
export type TokenSource = string | ((request: { refresh: boolean }) => string | Promise<string>);

/** One token, and what the server has made of it. */
export interface Ticket {
  readonly token: Promise<string | undefined>;
  /** Whether it replaced a refused token and has yet to be accepted itself. */
  onTrial: boolean;
}

/** Keeps the current token, and asks for another once when the server refuses it (SEC-5). */
export class Credentials {
  /** Whether the provider is at work, which may take as long as a user does to sign in. */
  asking = false;
  readonly #source: TokenSource | undefined;
  #ticket: Ticket | undefined;
  #refresh = false;
  #failed = false;

  constructor(source: TokenSource | undefined) {
    this.#source = source;
  }

  current(): Ticket {
    this.#ticket ??= { token: this.#fetch(), onTrial: this.#refresh };
    return this.#ticket;
  }

  /** The error for a request that was refused: `token_expired` if it is worth making again. */
  refused(ticket: Ticket, reason: string): TowlineError {
    if (ticket === this.#ticket) {
      this.#ticket = undefined;
      this.#refresh = true;
    }
    // Even a fixed token gets a second try, since gateways refuse good ones now and then.
    return new TowlineError(
      ticket.onTrial ? "unauthenticated" : "token_expired",
      `the server refused the token: ${reason}`,
    );
  }

  async #fetch(): Promise<string | undefined> {
    // Lets `current` store the ticket before a failure can clear it.
    await undefined;
    let token: string | undefined;
    this.asking = true;
    try {
      token =
        typeof this.#source === "function" ? await this.#source({ refresh: this.#refresh }) : this.#source;
    } catch (cause) {
      this.#ticket = undefined;
      // It is asked again once, as after a refusal. More could open one sign-in window after another.
      this.#failed = !this.#failed;
      const code = this.#failed ? "token_expired" : "unauthenticated";
      throw new TowlineError(code, `the token provider failed: ${messageOf(cause)}`, { cause });
    } finally {
      this.asking = false;
    }
    this.#failed = false;
    token = token?.trim();
    if (token && /[^\x20-\x7e]/.test(token)) {
      this.#ticket = undefined;
      throw new TowlineError("unauthenticated", "the token has a character that an HTTP header cannot hold");
    }
    return token;
  }
}
