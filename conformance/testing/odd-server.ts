// The reference server, wrapped from outside to be broken in one way.
// Usage: node odd-server.js NAME
import http from "node:http";
import type { AddressInfo } from "node:net";
import { PassThrough, pipeline } from "node:stream";
import { buffer } from "node:stream/consumers";
import type { AppendRequest } from "../../gen/towline/v1/session_pb.js";
import { createServer } from "../../reference-impl/server/index.js";
import { runServerAdapter, type ServerAdapterOptions } from "../subjects/server-adapter.js";
import { takeAsTheyCome, tamperWithRequest } from "./tamper.js";

type Oddity = Partial<ServerAdapterOptions>;

/** The reference behind an HTTP/1.1 front that changes the requests of its sessions. */
function behindFront(change: (request: AppendRequest, call: string) => void): Oddity {
  const relay = async (inner: string, request: http.IncomingMessage, response: http.ServerResponse) => {
    const call = request.url?.split("/").at(-1) ?? "";
    const { authorization, "content-type": type } = request.headers;
    const sent = await buffer(request);
    const json = type === "application/json";
    const body = call === "Open" ? sent : tamperWithRequest(sent, json, (message) => change(message, call));
    const headers = { authorization, "content-type": type };
    const onward = http.request(new URL(request.url ?? "", inner), { method: "POST", headers }, (reply) => {
      pipeline(reply, response.writeHead(reply.statusCode ?? 502, reply.headers), () => {});
    });
    onward.on("error", () => response.destroy()).end(body);
  };
  return {
    carriers: ["sse", "poll"],
    createServer: (options) => ({
      async listen() {
        const { url } = await createServer(options).listen();
        const front = http.createServer((request, response) => {
          relay(url, request, response).catch(() => response.destroy());
        });
        await new Promise<void>((resolve) => front.listen(0, "127.0.0.1", resolve));
        return { url: `http://127.0.0.1:${(front.address() as AddressInfo).port}` };
      },
    }),
  };
}

const firstDownlinks = new Map<string | undefined, string>();

const ODDITIES: Record<string, Oddity> = {
  "ignores-order": behindFront(({ batch }) => takeAsTheyCome(batch)),

  // Its producer reads the mirror as it is now, and not as it was at the request's version.
  "reads-latest-text": {
    createServer: (options) =>
      createServer({
        ...options,
        complete({ document, offset, signal, session }) {
          const latest = () => session.documents.find(({ uri }) => uri === document.uri) ?? document;
          const view = {
            uri: document.uri,
            slice: (start?: number) => document.slice(start),
            get text() {
              return latest().text;
            },
          };
          return options.complete({ document: view, offset, signal });
        },
      }),
  },

  "keeps-producing": {
    createServer: (options) =>
      createServer({
        ...options,
        complete({ document, offset }) {
          const tokens = new PassThrough({ objectMode: true });
          const produce = async () => {
            for await (const token of options.complete({
              document,
              offset,
              signal: new AbortController().signal,
            })) {
              tokens.write(token);
            }
          };
          produce().then(
            () => tokens.end(),
            (error: Error) => tokens.destroy(error),
          );
          return tokens.on("error", () => {});
        },
      }),
  },

  // It takes a change of carrier for a cancel of the first completion.
  "spoilt-by-switch": behindFront(({ key, batch }, call) => {
    if (call !== "Append" && !firstDownlinks.has(key?.id)) {
      firstDownlinks.set(key?.id, call);
    } else if (call !== "Append" && firstDownlinks.get(key?.id) !== call) {
      batch?.cancels.push(3);
    }
  }),
};

const name = process.argv[2] ?? "";
if (!(name in ODDITIES)) {
  throw new Error(`there is no server "${name}"`);
}
await runServerAdapter({ name, createServer, carriers: ["duplex", "sse", "poll"], ...ODDITIES[name] });
