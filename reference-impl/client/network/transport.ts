import type { HttpTransport } from "../../carriers/http/transport.js";
import { fetchTransport } from "../fetch-transport.js";
import { Connector, type ConnectorOptions } from "./connector.js";
import { Cookies } from "./cookies.js";
import { Http1 } from "./http1.js";
import { Http2Stream } from "./http2.js";

export interface NetworkOptions extends ConnectorOptions {
  /** Makes the requests in place of Towline's own connector. Proxies and trust are then its affair, and there is no `duplex`. */
  readonly fetch?: typeof fetch | undefined;
}

/** Node's way to the server at `url`. */
export function createTransport(url: URL, options: NetworkOptions): HttpTransport {
  if (options.fetch) return fetchTransport(options.fetch);
  const connector = new Connector(url, options);
  const cookies = new Cookies();
  const http1 = new Http1(connector, cookies);
  return {
    post: (request, listener) => http1.post(request, listener),
    stream: (request, listener) => new Http2Stream(connector, cookies, request, listener),
    dropIdle: () => http1.dropIdle(),
    close: () => connector.close(),
  };
}

export { duplexCarrier } from "../../carriers/duplex/client.js";
