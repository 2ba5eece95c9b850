/** A request is a number below this. For Towline it is an offset in a document of this length. */
export const REQUESTS = 512;

export interface Tls {
  readonly cert: string;
  readonly key: string;
}

/** What a server does, whichever peer carries it. */
export interface Producer {
  /** A stream of tokens, or a whole reply. `call.signal` is aborted when the client cancels. */
  respond(request: number, call: { readonly signal: AbortSignal }): AsyncIterable<string> | string;
  /** Called once an upload has arrived in full. */
  uploaded?(text: string): void;
}

export interface RequestOptions {
  readonly signal?: AbortSignal;
  /** A character that was typed just before the request, and goes with it. */
  readonly keystroke?: string;
}

/** One client, with connections of its own. */
export interface Session {
  /** Resolves after the last token. Rejects if `onToken` throws or the signal is aborted. */
  request(request: number, onToken: (token: string) => void, options?: RequestOptions): Promise<void>;
  upload(text: string): void;
  close(): unknown;
}

/** For the workloads that only Towline runs. */
export interface SessionOptions {
  readonly ca?: string | undefined;
  /** Called when the client reports that it has lost the server. */
  readonly onLost?: () => void;
}

export interface Peer {
  /** Listens on loopback until the process ends, and resolves to the URL. */
  serve(producer: Producer, tls?: Tls): Promise<string>;
  connect(url: string, options?: SessionOptions): Promise<Session>;
}
