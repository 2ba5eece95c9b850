/** The name of a network carrier. */
export type CarrierName = "duplex" | "sse" | "poll";

/** A named condition of the path between a client and a server. */
export interface Network {
  readonly name: string;
  /** One line that says what the path does to traffic. */
  readonly description: string;
  /** The carriers that work on this path, best first. Empty when no connection is possible. */
  readonly carriers: readonly CarrierName[];
  /** Whether it runs on Node alone. */
  readonly builtIn: boolean;
  /** Puts the path in front of `upstream`. Rejects with a message that says how to get a missing program. */
  start(options: NetworkOptions): Promise<RunningNetwork>;
}

export interface NetworkOptions {
  /** The server. An `http:` one takes both HTTP/1.1 and HTTP/2 with prior knowledge on its port. */
  readonly upstream: URL;
  /** PEM roots for an `https:` upstream, beside the default ones. */
  readonly upstreamCa?: string;
  /** The loopback port to listen on. By default, a free one. */
  readonly port?: number;
  /** Seeds whatever the path does at random. */
  readonly seed?: number;
}

export interface RunningNetwork {
  /** The base URL that a client is given in place of the upstream's. */
  readonly url: string;
  /** The PEM root that a client has to trust, when `url` is `https:`. */
  readonly ca?: string;
  /** The forward proxy that a client has to use, when there is one. */
  readonly proxy?: string;
  /** What runs the path, for the report: "built in", "mitmdump 12.2.1 from PATH", and so on. */
  readonly engine: string;
  /** The path's own account of the requests that it has seen so far, finished or not. Empty if it only sees TCP. */
  record(): Promise<readonly RecordedRequest[]>;
  close(): Promise<void>;
}

export interface RecordedRequest {
  readonly method: string;
  readonly path: string;
  /** As the client spoke it. */
  readonly httpVersion: "1.1" | "2";
  /** Absent until the upstream has answered. */
  readonly status?: number;
  readonly responseType?: string;
  /** Body bytes passed on to the upstream so far. */
  readonly requestBytes: number;
  /** Body bytes passed on to the client so far. */
  readonly responseBytes: number;
}
