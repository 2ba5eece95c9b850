import { TowlineError } from "../../session/errors.js";

const FIRST_WAIT_MS = 1000;
const GROWTH = 8;
const MAX_WAIT_MS = 15 * 60_000;

/**
 * Keeps a proxy password that was refused from being tried over and over, since each try counts towards locking its
 * account. It is tried again after 1 s, 8 s, a minute and so on, in case the fault was the proxy's.
 */
export class PasswordGuard {
  #refusal: TowlineError | undefined;
  #waitMs = 0;
  #nextTryAt = 0;
  /** Whether a try since the refusal is under way. Tries that overlapped the first refusal count as one with it. */
  #trying = false;

  /** Throws the refusal, unless the password may be sent now. */
  admit(): void {
    if (!this.#refusal) return;
    if (performance.now() < this.#nextTryAt) throw this.#refusal;
    this.#trying = true;
    this.#nextTryAt = performance.now() + this.#waitMs;
  }

  accepted(): void {
    this.#refusal = undefined;
    this.#trying = false;
  }

  failed(error: unknown): void {
    if (this.#refusal && (!this.#trying || error === this.#refusal)) return;
    this.#trying = false;
    this.#nextTryAt = 0;
    if (!(error instanceof TowlineError) || error.code !== "proxy_credentials") return;
    this.#waitMs = this.#refusal ? Math.min(GROWTH * this.#waitMs, MAX_WAIT_MS) : FIRST_WAIT_MS;
    this.#refusal = error;
    this.#nextTryAt = performance.now() + this.#waitMs;
  }
}
