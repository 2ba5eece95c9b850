/** The name of a network carrier. */
export type CarrierName = "duplex" | "sse" | "poll";

/** The error code that a client should end with, on a path where no connection is possible. */
export type FailureCode =
  | "untrusted_certificate"
  | "expired_certificate"
  | "wrong_certificate_name"
  | "tls_too_old"
  | "proxy_credentials"
  | "proxy_auth_unsupported"
  | "proxy_refused"
  | "intercepted"
  | "unauthenticated"
  | "unreachable"
  | "proxy_unreachable"
  | "no_answer"
  | "connection_lost";

/** What a diagnosis should find on a path that can be used. Paths that look alike from outside share one. */
export type Trait =
  | "clear"
  // Connections and streams
  | "resets"
  | "black_hole"
  | "idle_cut"
  | "age_limit"
  | "stalls"
  | "high_latency"
  | "low_bandwidth"
  | "connection_limit"
  // HTTP/2
  | "no_http2"
  | "http2_stalls"
  | "http2_goaway"
  // Bodies and headers
  | "buffering"
  | "upload_buffering"
  | "compression"
  | "rechunking"
  | "rewritten_headers"
  | "truncation"
  // Gateways
  | "upload_limit"
  | "rate_limit"
  | "gateway_errors"
  | "hold_limit"
  | "repeats"
  | "reordering"
  | "cookies"
  | "redirect"
  | "base_path"
  | "block_pages"
  | "token_refusals"
  // Proxies and TLS
  | "proxy"
  | "proxy_password"
  | "inspection"
  | "tls_1_2";

/** A network needs a program that this machine lacks. The message says how to get it. */
export class MissingProgramError extends Error {
  override readonly name = "MissingProgramError";
}

/** A named condition of the path between a client and a server. */
export interface Network {
  readonly name: string;
  /** One line that says what the path does to traffic. */
  readonly description: string;
  /**
   * The carriers that keep working on this path, best first, given a client that resumes and retries.
   * Another may work for a while before it stalls. Empty when no connection is possible.
   */
  readonly carriers: readonly CarrierName[];
  /** Present exactly when `carriers` is empty. */
  readonly failure?: FailureCode;
  /** Present exactly when `carriers` is not empty. A diagnosis may find others beside it. */
  readonly trait?: Trait;
  /** Whether it runs on Node alone. */
  readonly builtIn: boolean;
  /** Puts the path in front of `upstream`. Rejects with `MissingProgramError` if a program is missing. */
  start(options: NetworkOptions): Promise<RunningNetwork>;
}

export interface NetworkOptions {
  /** The server, with any base path. `duplex` needs an `http:` one to take HTTP/2 with prior knowledge. */
  readonly upstream: URL;
  /** PEM roots for an `https:` upstream, beside the default ones. */
  readonly upstreamCa?: string;
  /** The loopback port to listen on: the proxy's, where there is one. By default, a free one. */
  readonly port?: number;
  /** Seeds whatever the path does at random. */
  readonly seed?: number;
}

export interface RunningNetwork {
  /** The base URL that a client is given in place of the upstream's. */
  readonly url: string;
  /** The PEM root that a client has to trust, when `url` is `https:`. */
  readonly ca?: string;
  /** The forward proxy that a client has to use, when there is one, with any password in the URL. */
  readonly proxy?: string;
  /** What runs the path, for the report: "built in", "mitmdump 12.2.1 from PATH", and so on. */
  readonly engine: string;
  /**
   * The path's own account of the requests that it has seen so far, finished or not. Empty if it only sees TCP.
   * For nginx and the CONNECT proxies, it is the account of a relay just behind them.
   */
  record(): Promise<readonly RecordedRequest[]>;
  /** How often an occasional fault, such as a cut, has struck. While it is 0, a run has not met the fault. */
  faultCount(): number;
  /** Ends every connection and program of the path. May be called again. */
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
