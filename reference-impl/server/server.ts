import { setImmediate } from "node:timers/promises";
import { TowlineError } from "../session/errors.js";
import { maxBodyBytes, settleLimits } from "../session/terms.js";
import type { Authenticate } from "./authenticate.js";
import { createHandler, type RequestHandler } from "./handler.js";
import type { HostOptions } from "./host.js";
import { type Listener, type ListenOptions, listen, type TlsOptions } from "./listener.js";
import { Sessions } from "./sessions.js";

export interface ServerOptions extends HostOptions {
  /** Says who made each request. There is no default, so that no server is open by accident. */
  readonly authenticate: Authenticate;
  /** The origins whose pages may call the server from a browser, such as `https://editor.example`. By default, none. */
  readonly origins?: readonly string[];
}

export interface Server {
  /** Serves Towline's requests in a Node server of your own, under any path. */
  readonly handler: RequestHandler;
  /** Serves every carrier on one port, and resolves to the URL that clients connect to. */
  listen(options?: ListenOptions): Promise<{ readonly url: string }>;
  /** Uses this certificate for new connections, as after a renewal. Throws, and keeps the old one, if it is unusable. */
  setTls(tls: TlsOptions): void;
  /** Ends every session, and stops listening. */
  close(): Promise<void>;
}

export function createServer(options: ServerOptions): Server {
  const { authenticate, onError = console.error } = options;
  if (typeof authenticate !== "function") {
    throw new TowlineError(
      "invalid_argument",
      "createServer needs an authenticate function, such as sharedToken(...)",
    );
  }
  const sessions = new Sessions(options);
  const listeners: Listener[] = [];
  const handler = createHandler({
    sessions,
    authenticate,
    onError,
    origins: options.origins ?? [],
    maxBodyBytes: maxBodyBytes(settleLimits(options.limits)),
  });
  return {
    handler,
    async listen(listenOptions = {}) {
      const listener = await listen(handler, listenOptions);
      listeners.push(listener);
      return { url: listener.url };
    },
    setTls(tls) {
      for (const listener of listeners) listener.setTls(tls);
    },
    async close() {
      sessions.close();
      // Lets each session's `close` reach its socket.
      await setImmediate();
      await Promise.all(listeners.splice(0).map((listener) => listener.close()));
    },
  };
}
