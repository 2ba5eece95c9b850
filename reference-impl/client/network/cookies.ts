import { parseSetCookie } from "set-cookie-parser";

const MAX_COOKIES = 50;

/** Returns the cookies that gateways and load balancers set. A client talks to one origin, so all of them apply. */
export class Cookies {
  readonly #jar = new Map<string, { readonly value: string; readonly expiresAt: number }>();

  store(setCookie: string[] | undefined): void {
    if (!setCookie) return;
    for (const { name, value, maxAge, expires } of parseSetCookie(setCookie, {
      decodeValues: false,
      silent: true,
    })) {
      const expiresAt = maxAge === undefined ? (expires?.getTime() ?? Infinity) : Date.now() + maxAge * 1000;
      this.#jar.delete(name);
      this.#jar.set(name, { value, expiresAt });
      const [oldest = ""] = this.#jar.keys();
      if (this.#jar.size > MAX_COOKIES) this.#jar.delete(oldest);
    }
  }

  /** `headers`, with the cookies added to any that they already have. */
  addTo(headers: Readonly<Record<string, string>>): Record<string, string> {
    const pairs = headers.cookie ? [headers.cookie] : [];
    for (const [name, { value, expiresAt }] of this.#jar) {
      if (!(expiresAt <= Date.now())) pairs.push(`${name}=${value}`);
    }
    return pairs.length > 0 ? { ...headers, cookie: pairs.join("; ") } : { ...headers };
  }
}
