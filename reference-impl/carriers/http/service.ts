import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { joinBytes } from "../../session/batch.js";
import { decode } from "../../session/codec.js";
import { TowlineError } from "../../session/errors.js";
import { Call, cutShort, type ReplyListener } from "./call.js";
import { Credentials, type TokenSource } from "./credentials.js";
import { type Method, SERVICE_PATH } from "./routes.js";
import type { HttpCall, HttpStream, HttpTransport } from "./transport.js";

const UNARY_TYPE = "application/proto";

export interface ServiceOptions {
  readonly url: URL;
  readonly transport: HttpTransport;
  readonly token?: TokenSource | undefined;
  readonly headers?: Readonly<Record<string, string>> | undefined;
}

export interface Request {
  readonly method: Method;
  readonly body: Uint8Array;
  readonly requestType: string;
  /** The content types that show a reply to be the server's. */
  readonly replyTypes: readonly string[];
  readonly headers?: Readonly<Record<string, string>>;
}

export interface UnaryRequest<D extends DescMessage> {
  readonly method: Method;
  readonly body: Uint8Array;
  readonly reply: D;
  /** The greatest length of the reply. */
  readonly maxBytes: number;
}

export interface UnaryListener<D extends DescMessage> {
  /** What this throws goes to `fail`. */
  reply(message: MessageShape<D>): void;
  fail(error: TowlineError): void;
}

/** The server as the client's carriers call it. */
export class Service {
  readonly transport: HttpTransport;
  readonly credentials: Credentials;
  readonly #base: URL;
  readonly #headers: Readonly<Record<string, string>>;

  constructor({ url, transport, token, headers = {} }: ServiceOptions) {
    this.transport = transport;
    this.#base = url;
    this.credentials = new Credentials(token);
    this.#headers = Object.fromEntries(
      Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]),
    );
  }

  /** A unary call in the Connect protocol. */
  unary<D extends DescMessage>(
    { method, body, reply, maxBytes }: UnaryRequest<D>,
    listener: UnaryListener<D>,
  ): HttpCall {
    const parts: Uint8Array[] = [];
    let length = 0;
    const read = (): MessageShape<D> => {
      try {
        return decode(reply, joinBytes(parts, length));
      } catch (cause) {
        throw cutShort(method, cause);
      }
    };
    return this.call(
      { method, body, requestType: UNARY_TYPE, replyTypes: [UNARY_TYPE] },
      {
        data(bytes) {
          length += bytes.length;
          if (length > maxBytes)
            throw new TowlineError("resource_exhausted", `the reply to ${method} is too long`);
          parts.push(bytes);
        },
        end: () => listener.reply(read()),
        fail: (error) => listener.fail(error),
      },
    );
  }

  call(
    { method, body, requestType, replyTypes, headers: own }: Request,
    listener: ReplyListener,
  ): HttpStream {
    const url = new URL(this.#base);
    url.pathname = url.pathname.replace(/\/+$/, "") + SERVICE_PATH + method;
    const headers: Record<string, string> = { ...this.#headers, "content-type": requestType, ...own };
    if (!requestType.startsWith("application/grpc")) headers["connect-protocol-version"] = "1";
    const { transport } = this;
    return new Call(
      { transport, credentials: this.credentials, method, request: { url, headers, body }, replyTypes },
      listener,
    );
  }
}
