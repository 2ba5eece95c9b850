import { joinBytes } from "../../session/batch.js";
import { asTowlineError, TowlineError } from "../../session/errors.js";
import type { Credentials, Ticket } from "./credentials.js";
import { explainReply, mediaType } from "./refusal.js";
import type { Method } from "./routes.js";
import type { Header, HttpCall, HttpListener, HttpRequest, HttpStream, HttpTransport } from "./transport.js";

/** How much of an error's body is read. */
const MAX_ERROR_BYTES = 16 * 1024;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const MAX_REDIRECTS = 4;

export interface CallOptions {
  readonly transport: HttpTransport;
  readonly credentials: Credentials;
  readonly method: Method;
  /** Without the token. */
  readonly request: HttpRequest;
  /** The content types that show a reply to be the server's. */
  readonly replyTypes: readonly string[];
}

/** Hears of a reply from the server itself. What its methods throw fails the call. */
export interface ReplyListener {
  data(bytes: Uint8Array): void;
  /** `header` reads trailers, then headers. */
  end(header: Header): void;
  fail(error: TowlineError): void;
  drain?(): void;
}

/** One call to the server. It passes on the server's reply, and turns any other into an error (CAR-4). */
export class Call implements HttpStream, HttpListener {
  readonly #options: CallOptions;
  readonly #listener: ReplyListener;
  readonly #ticket: Ticket;
  #request: HttpRequest;
  #inner: HttpCall | HttpStream | undefined;
  /** What has been written, until the reply shows that no redirect will need it again. */
  #written: Uint8Array[] | undefined = [];
  #redirects = 0;
  #over = false;
  #status = 0;
  #header: Header = () => undefined;
  /** The body of a reply that is not the expected one. */
  #foreign: Uint8Array[] | undefined;
  #foreignBytes = 0;

  constructor(options: CallOptions, listener: ReplyListener) {
    this.#options = options;
    this.#listener = listener;
    this.#request = options.request;
    this.#ticket = options.credentials.current();
    this.#ticket.token
      .then((token) => {
        const { headers } = this.#request;
        if (token)
          this.#request = { ...this.#request, headers: { ...headers, authorization: `Bearer ${token}` } };
        if (!this.#over) this.#start();
      })
      .catch((error: unknown) => this.fail(asTowlineError(error, "internal")));
  }

  /** For `Duplex` alone. */
  write(bytes: Uint8Array): boolean {
    this.#written?.push(bytes);
    return this.#inner !== undefined && "write" in this.#inner && this.#inner.write(bytes);
  }

  abort(): void {
    this.#over = true;
    this.#inner?.abort();
  }

  head(status: number, header: Header): void {
    const from = this.#request.url;
    const to = REDIRECTS.has(status) ? URL.parse(header("location") ?? "", from.href) : null;
    // Another origin must not get the token or the secret.
    if (to?.origin === from.origin && this.#redirects++ < MAX_REDIRECTS) {
      this.#inner?.abort();
      this.#request = { ...this.#request, url: to };
      this.#start();
      return;
    }
    this.#written = undefined;
    this.#status = status;
    this.#header = header;
    const type = mediaType(header("content-type"));
    if (status === 200 && this.#options.replyTypes.includes(type)) return;
    this.#foreign = [];
    // Only JSON can say more than the status does, and another body may never end.
    if (type !== "application/json") this.#refuse(this.#foreign);
  }

  data(bytes: Uint8Array): void {
    if (this.#foreign) {
      this.#foreign.push(bytes);
      this.#foreignBytes += bytes.length;
      if (this.#foreignBytes > MAX_ERROR_BYTES) this.#refuse(this.#foreign);
      return;
    }
    try {
      this.#listener.data(bytes);
      this.#ticket.onTrial = false;
    } catch (error) {
      this.fail(asTowlineError(error, "internal"));
    }
  }

  end(trailer: Header): void {
    try {
      if (this.#foreign) this.#refuse(this.#foreign);
      else this.#listener.end((name) => trailer(name) ?? this.#header(name));
    } catch (error) {
      this.fail(asTowlineError(error, "internal"));
    }
  }

  fail(error: TowlineError): void {
    if (this.#over) return;
    this.abort();
    const refused = error.code === "unauthenticated" && this.#inner;
    this.#listener.fail(refused ? this.#options.credentials.refused(this.#ticket, error.message) : error);
  }

  drain(): void {
    this.#listener.drain?.();
  }

  #start(): void {
    const { transport, method } = this.#options;
    if (method !== "Duplex" || !transport.stream) {
      this.#inner = transport.post(this.#request, this);
      return;
    }
    const stream = transport.stream(this.#request, this);
    this.#inner = stream;
    for (const bytes of this.#written ?? []) stream.write(bytes);
  }

  #refuse(parts: Uint8Array[]): void {
    this.fail(
      explainReply(this.#options.method, this.#status, this.#header, joinBytes(parts, this.#foreignBytes)),
    );
  }
}

/** For a reply that has the server's status and type, but is not whole. */
export function cutShort(method: Method, cause?: unknown): TowlineError {
  return new TowlineError("truncated", `the reply to ${method} was cut short or damaged on its way`, {
    cause,
  });
}
