import type { EventEmitter } from "node:events";
import { serveDuplex } from "../carriers/duplex/server.js";
import type { Caller } from "../carriers/http/caller.js";
import { endReply, type NodeRequest, type NodeResponse, startReply } from "../carriers/http/reply.js";
import { type Method, SERVICE_PATH } from "../carriers/http/routes.js";
import { serveAppend, serveOpen } from "../carriers/http/unary.js";
import { servePoll } from "../carriers/poll/server.js";
import { serveEvents } from "../carriers/sse/server.js";
import { type ErrorSink, handlerFailure } from "../exchanges/faults.js";
import { TowlineError } from "../session/errors.js";
import { type Authenticate, bearerToken } from "./authenticate.js";
import { admitOrigin } from "./cors.js";
import type { Sessions } from "./sessions.js";

/** A request listener for `node:http`, `node:https` and `node:http2`. Other paths go to `next`, or get a 404. */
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

export function createHandler({
  sessions,
  authenticate,
  origins,
  maxBodyBytes,
  onError,
}: HandlerOptions): RequestHandler {
  const handle = async (serve: Serve, request: NodeRequest, response: NodeResponse): Promise<void> => {
    if (admitOrigin(request, response, origins)) return;
    if (request.method !== "POST") return void startReply(response, 405, { allow: "POST" }).end();
    const { headers } = request;
    const identity = await authenticate({ token: bearerToken(headers), headers });
    const principal = typeof identity === "string" ? { id: identity } : identity;
    const expiresAt = principal?.expiresAt?.getTime();
    if (!principal?.id || (expiresAt !== undefined && !(expiresAt > Date.now()))) {
      throw new TowlineError("unauthenticated", "the token is missing, wrong or expired");
    }
    // The connection may have gone while `authenticate` was at work, and nothing would say so again.
    if (request.destroyed || request.aborted) return;
    await serve(request, response, {
      maxBodyBytes,
      expiresAt,
      holding() {},
      open: (message) => sessions.open(principal.id, message),
      find: (key) => sessions.find(principal.id, key),
    });
  };

  return (request, response, next) => {
    const serve = route(request.url);
    if (!serve && next) return next();
    // A broken connection is ordinary here, and shows as `close`.
    request.on("error", ignore);
    (response as EventEmitter).on("error", ignore);
    if (!serve) return void startReply(response, 404, {}).end();
    handle(serve, request, response).catch((thrown: unknown) =>
      endReply(request, response, handlerFailure(thrown, onError)),
    );
  };
}
