import type { HttpTransport } from "../../carriers/http/transport.js";
import { fetchTransport } from "../fetch-transport.js";
import type { NetworkOptions } from "./transport.js";

/** A browser's way to the server. Proxies, trust and cookies are the browser's own affair. */
export function createTransport(_url: URL, options: NetworkOptions): HttpTransport {
  return fetchTransport(options.fetch ?? ((input, init) => fetch(input, init)));
}

/** A browser cannot stream a request, so this is never called, and the carrier stays out of its bundle. */
export const duplexCarrier = undefined;
