import type { HttpTransport } from "../../carriers/http/transport.js";
import { fetchTransport } from "../fetch-transport.js";
import { Connector, type ConnectorOptions } from "./connector.js";
import { Cookies } from "./cookies.js";
import { Http1 } from "./http1.js";
import { Http2Stream } from "./http2.js";
import { Spares } from "./spares.js";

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
  const http2 = new Spares(() => connector.connect(["h2", "http/1.1"]));
  return {
    post: (request, listener) => http1.post(request, listener),
    stream: (request, listener) => new Http2Stream(http2.take(), cookies, request, listener),
    expect(call, count) {
      if (!connector.mayDialAhead) return;
      if (call === "post") http1.expect(count);
      else http2.fill(count);
    },
    held: () => connector.readingRoots,
    dropIdle() {
      http1.dropIdle();
      http2.clear();
    },
    close: () => connector.close(),
  };
}

export { duplexCarrier } from "../../carriers/duplex/client.js";
