import { createSecureServer, createServer, type ServerHttp2Session } from "node:http2";
import { Code, ConnectError, type ConnectRouter, createClient } from "@connectrpc/connect";
import { connectNodeAdapter, createConnectTransport, Http2SessionManager } from "@connectrpc/connect-node";
import { listenOn, type Message, overLine, type Receive, type Send } from "./line.js";
import { LineService } from "./line_pb.js";

const HIGH_WATER = 1000;
/** The default of 64 KiB would hold an upload below the speed of the link. */
const WINDOW_BYTES = 4 << 20;

/** Connect pulls messages from an iterable. This is the cheapest way to push into one. */
function outbox(): { send: Send; messages: AsyncIterable<Message> } {
  let queue: Message[] = [];
  let wake: (() => void) | undefined;
  const blocked: ((value: unknown) => void)[] = [];
  async function* messages(): AsyncGenerator<Message> {
    for (;;) {
      if (queue.length === 0) await new Promise<void>((resolve) => (wake = resolve));
      const taken = queue;
      queue = [];
      for (const resume of blocked.splice(0)) resume(undefined);
      for (const message of taken) yield message;
    }
  }
  const send: Send = (message) => {
    queue.push(message);
    wake?.();
    wake = undefined;
    return queue.length < HIGH_WATER ? undefined : new Promise((resolve) => blocked.push(resolve));
  };
  return { send, messages: messages() };
}

async function read(messages: AsyncIterable<Message>, receive: Receive): Promise<void> {
  for await (const message of messages) receive(message);
}

export const connectNode = overLine({
  listen(accept, tls) {
    const routes = (router: ConnectRouter) =>
      router.service(LineService, {
        talk(requests) {
          const { send, messages } = outbox();
          // The stream ends only with its connection, which is an error to Connect.
          read(requests, accept(send)).catch(() => {});
          return messages;
        },
      });
    const handler = connectNodeAdapter({ routes });
    const options = { ...tls, settings: { initialWindowSize: WINDOW_BYTES } };
    const server = tls ? createSecureServer(options, handler) : createServer(options, handler);
    server.on("session", (session: ServerHttp2Session) => session.setLocalWindowSize(WINDOW_BYTES));
    return listenOn(server, tls);
  },
  async dial(baseUrl, receive) {
    const sessionManager = new Http2SessionManager(baseUrl);
    const transport = createConnectTransport({ baseUrl, httpVersion: "2", sessionManager });
    const { send, messages } = outbox();
    read(createClient(LineService, transport).talk(messages), receive).catch((error: unknown) => {
      // Any other end fails the process, since its requests would wait for ever.
      if (ConnectError.from(error).code !== Code.Canceled) throw error;
    });
    return { send, close: () => sessionManager.abort() };
  },
});
