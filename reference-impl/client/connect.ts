import type { TokenSource } from "../carriers/http/credentials.js";
import { Service } from "../carriers/http/service.js";
import { TowlineError } from "../session/errors.js";
import { Client, type ClientOptions } from "./client.js";
import { HttpDialer, type HttpDialerOptions } from "./http-dialer.js";
import { createTransport, type NetworkOptions } from "./network/transport.js";

export interface ConnectOptions extends ClientOptions, HttpDialerOptions, NetworkOptions {
  /** A bearer token, or a function that gives one. The function is asked again when the server refuses the token. */
  readonly token?: TokenSource | undefined;
  /** Further headers for every request. */
  readonly headers?: Readonly<Record<string, string>>;
}

/** The server's base URL, checked. */
export function baseUrl(url: string | URL): URL {
  const base = URL.parse(String(url));
  if (base?.protocol !== "http:" && base?.protocol !== "https:") {
    throw new TowlineError("invalid_argument", "the server's URL has to start with http:// or https://");
  }
  if (base.username || base.password) {
    throw new TowlineError(
      "invalid_argument",
      "the server's URL must not hold credentials: pass a token instead",
    );
  }
  return base;
}

/** Connects to the server at `url`, over the best carrier that the network allows. */
export async function connect(url: string | URL, options: ConnectOptions = {}): Promise<Client> {
  const base = baseUrl(url);
  const { token, headers } = options;
  const service = new Service({ url: base, transport: createTransport(base, options), token, headers });
  return Client.start(new HttpDialer(service, options), options);
}
