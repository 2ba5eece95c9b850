import type { EventEmitter } from "node:events";
import type { OpenRequest, OpenResponse, SessionKey } from "../../gen/towline/v1/session_pb.js";
import { serveDuplex } from "../carriers/duplex/server.js";
import type { Caller, FoundSession } from "../carriers/http/caller.js";
import { endReply, type NodeRequest, type NodeResponse, startReply } from "../carriers/http/reply.js";
import { type Method, SERVICE_PATH } from "../carriers/http/routes.js";
import { serveAppend, serveOpen } from "../carriers/http/unary.js";
import { servePoll } from "../carriers/poll/server.js";
import { serveEvents } from "../carriers/sse/server.js";
import { type ErrorSink, handlerFailure } from "../exchanges/faults.js";
import { TowlineError } from "../session/errors.js";
import { type Authenticate, bearerToken } from "./authenticate.js";
import { admitOrigin } from "./cors.js";
import { serveHealth } from "./health.js";
import type { Monitor } from "./monitor.js";
import type { Relay } from "./relay/relay.js";
import type { Request, Requests } from "./requests.js";
import type { Sessions } from "./sessions.js";

/**
 * A request listener for `node:http`, `node:https` and `node:http2`. Other paths go to `next`. Without that, `/healthz`
 * and `/readyz` are answered, and the rest get a 404.
 */
export type RequestHandler = (request: NodeRequest, response: NodeResponse, next?: () => void) => void;

type Serve = (request: NodeRequest, response: NodeResponse, caller: Caller) => void | Promise<void>;

const METHODS = new Map<string, Serve>(
  Object.entries({
    Open: serveOpen,
    Duplex: serveDuplex,
    Events: serveEvents,
    Append: serveAppend,
    Poll: servePoll,
  } satisfies Record<Method, Serve>),
);

export interface HandlerOptions {
  readonly sessions: Sessions;
  readonly relay: Relay | undefined;
  readonly requests: Requests;
  readonly monitor: Monitor;
  readonly ready: () => boolean;
  readonly authenticate: Authenticate;
  readonly origins: readonly string[];
  readonly maxBodyBytes: number;
  readonly onError: ErrorSink;
}

/** Looks only at the end of the path, so the handler works under any prefix. */
function route(url = ""): Serve | undefined {
  const path = url.split("?", 1)[0] as string;
  const at = path.lastIndexOf(SERVICE_PATH);
  return at < 0 ? undefined : METHODS.get(path.slice(at + SERVICE_PATH.length));
}

function ignore(): void {}

/** Serves one request for its principal. It lives as long as the request's stream, so it holds little. */
class RequestCaller implements Caller {
  principal: string | undefined;
  expiresAt: number | undefined;
  readonly #options: HandlerOptions;
  readonly #entry: Request;

  constructor(options: HandlerOptions, entry: Request) {
    this.#options = options;
    this.#entry = entry;
  }

  get maxBodyBytes(): number {
    return this.#options.maxBodyBytes;
  }

  async serve(serve: Serve): Promise<void> {
    const { request, response } = this.#entry;
    if (admitOrigin(request, response, this.#options.origins)) return;
    if (request.method !== "POST") return void startReply(response, 405, { allow: "POST" }).end();
    const { headers } = request;
    const identity = await this.#options.authenticate({ token: bearerToken(headers), headers });
    const principal = typeof identity === "string" ? { id: identity } : identity;
    const expiresAt = principal?.expiresAt?.getTime();
    if (!principal?.id || (expiresAt !== undefined && !(expiresAt > Date.now()))) {
      throw new TowlineError("unauthenticated", "the token is missing, wrong or expired");
    }
    this.principal = principal.id;
    this.expiresAt = expiresAt;
    // The connection may have gone while `authenticate` was at work, and nothing would say so again.
    if ((request.destroyed && !request.readableEnded) || request.aborted || response.writableEnded) return;
    if (serve !== serveDuplex)
      request.on("data", (part: Uint8Array) => this.holding(this.#entry.heldBytes + part.length));
    await serve(request, response, this);
  }

  fail(thrown: unknown): void {
    const { request, response } = this.#entry;
    if (response.writableEnded) return;
    const error = handlerFailure(thrown, this.#options.onError);
    this.#options.monitor.refused(error, this.principal);
    if (error.retryAfterMs && !response.headersSent)
      response.setHeader("retry-after", Math.ceil(error.retryAfterMs / 1000));
    endReply(request, response, error);
  }

  holding(bytes: number): void {
    this.#options.requests.hold(this.#entry, bytes);
  }

  open(message: OpenRequest): OpenResponse {
    this.#options.requests.served(this.#entry);
    return this.#options.sessions.open(this.principal as string, message, this.#entry.request.headers);
  }

  find(key: SessionKey | undefined): FoundSession {
    const { requests, relay, sessions } = this.#options;
    const principal = this.principal as string;
    requests.served(this.#entry);
    return relay?.find(principal, key) ?? sessions.find(principal, key);
  }
}

export function createHandler(options: HandlerOptions): RequestHandler {
  return (request, response, next) => {
    const serve = route(request.url);
    if (!serve && next) return next();
    // A broken connection is ordinary here, and shows as `close`.
    request.on("error", ignore);
    (response as EventEmitter).on("error", ignore);
    if (!serve) {
      if (!serveHealth(request, response, options.ready())) startReply(response, 404, {}).end();
      return;
    }
    // A balancer that picks a node for each connection has to be given the chance to pick another.
    if (!options.sessions.accepting && request.httpVersionMajor < 2)
      response.setHeader("connection", "close");
    const caller = new RequestCaller(options, options.requests.add(request, response));
    caller.serve(serve).catch((thrown: unknown) => caller.fail(thrown));
  };
}
