import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { joinBytes } from "../../session/batch.js";
import { decode } from "../../session/codec.js";
import { asTowlineError, TowlineError } from "../../session/errors.js";
import { Credentials, type TokenSource } from "./credentials.js";
import { explainReply, mediaType } from "./refusal.js";
import { type Method, SERVICE_PATH } from "./routes.js";
import type { Header, HttpCall, HttpListener, HttpRequest, HttpStream, HttpTransport } from "./transport.js";

/** How much of an error's body is read. */
const MAX_ERROR_BYTES = 16 * 1024;

export interface ServiceOptions {
  readonly url: URL;
  readonly transport: HttpTransport;
  readonly token?: TokenSource | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
}

export interface Call {
  readonly method: Method;
  readonly body: Uint8Array;
  readonly requestType: string;
  /** The content types that show a reply to be the server's. */
  readonly replyTypes: readonly string[];
  readonly headers?: Readonly<Record<string, string>>;
}

/** Hears of a reply from the server itself. What its methods throw fails the call. */
export interface ReplyListener {
  data(bytes: Uint8Array): void;
  /** `header` reads trailers, then headers. */
  end(header: Header): void;
  fail(error: TowlineError): void;
  drain?(): void;
}

export interface UnaryListener<D extends DescMessage> {
  reply(message: MessageShape<D>): void;
  fail(error: TowlineError): void;
}

/** The server as the client's carriers call it: adds credentials, and tells its replies from a proxy's. */
export class Service {
  readonly transport: HttpTransport;
  readonly #base: URL;
  readonly #credentials: Credentials;
  readonly #headers: Readonly<Record<string, string>>;

  constructor({ url, transport, token, headers }: ServiceOptions) {
    this.transport = transport;
    this.#base = url;
    this.#credentials = new Credentials(token);
    this.#headers = Object.fromEntries(Object.entries(headers ?? {}).map(([k, v]) => [k.toLowerCase(), v]));
  }

  /** A unary call in the Connect protocol, whose reply may be `maxBytes` long. */
  unary<D extends DescMessage>(
    { method, body, reply, maxBytes }: { method: Method; body: Uint8Array; reply: D; maxBytes: number },
    listener: UnaryListener<D>,
  ): HttpCall {
    const parts: Uint8Array[] = [];
    let length = 0;
    const type = "application/proto";
    return this.call(
      { method, body, requestType: type, replyTypes: [type] },
      {
        data(bytes) {
          length += bytes.length;
          if (length > maxBytes)
            throw new TowlineError("resource_exhausted", `the reply to ${method} is too long`);
          parts.push(bytes);
        },
        end: () => listener.reply(decode(reply, joinBytes(parts, length))),
        fail: (error) => listener.fail(error),
      },
    );
  }

  /** Any call. `write` works for `Duplex` alone, and gives false until the stream has started. */
  call(call: Call, listener: ReplyListener): HttpStream {
    const ticket = this.#credentials.current();
    let inner: HttpCall | HttpStream | undefined;
    let early: Uint8Array[] = [];
    let over = false;
    const abort = (): void => {
      over = true;
      inner?.abort();
    };
    const fail = (error: TowlineError): void => {
      if (over) return;
      abort();
      listener.fail(
        error.code === "unauthenticated" && inner ? this.#credentials.refused(ticket, error.message) : error,
      );
    };
    const accepted = (): void => {
      ticket.onTrial = false;
    };
    ticket.token
      .then((token) => {
        if (over) return;
        const request = this.#request(call, token);
        const checked = checkReply(call, { ...listener, fail }, accepted);
        if (call.method !== "Duplex" || !this.transport.stream) {
          inner = this.transport.post(request, checked);
          return;
        }
        const stream = this.transport.stream(request, checked);
        inner = stream;
        for (const bytes of early) stream.write(bytes);
        if (early.length > 0) listener.drain?.();
        early = [];
      })
      .catch((error: unknown) => fail(asTowlineError(error, "internal")));
    return {
      abort,
      write(bytes) {
        if (inner && "write" in inner) return inner.write(bytes);
        early.push(bytes);
        return false;
      },
    };
  }

  #request({ method, body, requestType, headers: own }: Call, token: string | undefined): HttpRequest {
    const url = new URL(this.#base);
    url.pathname = url.pathname.replace(/\/+$/, "") + SERVICE_PATH + method;
    const headers: Record<string, string> = { ...this.#headers, "content-type": requestType, ...own };
    if (!requestType.startsWith("application/grpc")) headers["connect-protocol-version"] = "1";
    if (token) headers.authorization = `Bearer ${token}`;
    return { url, headers, body };
  }
}

/** Passes on the server's reply, and turns any other into an error (CAR-4). */
function checkReply(
  { method, replyTypes }: Call,
  listener: ReplyListener,
  accepted: () => void,
): HttpListener {
  let status = 0;
  let header: Header = () => undefined;
  /** The body of a reply that is not the expected one. */
  let foreign: Uint8Array[] | undefined;
  let foreignBytes = 0;
  const refuse = (parts: Uint8Array[]): void =>
    listener.fail(explainReply(method, status, header, joinBytes(parts, foreignBytes)));
  return {
    head(replyStatus, replyHeader) {
      status = replyStatus;
      header = replyHeader;
      const type = mediaType(header("content-type"));
      if (status === 200 && replyTypes.includes(type)) return;
      foreign = [];
      // Only JSON can say more than the status does, and another body may never end.
      if (type !== "application/json") refuse(foreign);
    },
    data(bytes) {
      if (foreign) {
        foreign.push(bytes);
        foreignBytes += bytes.length;
        if (foreignBytes > MAX_ERROR_BYTES) refuse(foreign);
        return;
      }
      try {
        listener.data(bytes);
        accepted();
      } catch (error) {
        listener.fail(asTowlineError(error, "internal"));
      }
    },
    end(trailer) {
      if (foreign) return refuse(foreign);
      try {
        listener.end((name) => trailer(name) ?? header(name));
      } catch (error) {
        listener.fail(asTowlineError(error, "internal"));
      }
    },
    fail: listener.fail,
    drain: listener.drain,
  };
}
