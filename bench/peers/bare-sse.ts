import { randomUUID } from "node:crypto";
import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { createParser } from "eventsource-parser";
import { httpServer, listenOn, overLine, type Receive } from "./line.js";

/** One event a message down, and one POST a message up, on Node's own HTTP. The path names the session. */
export const bareSse = overLine({
  listen(accept, tls) {
    const sessions = new Map<string | undefined, Receive>();
    const server = httpServer(tls, (request, response) => {
      if (request.method === "POST") {
        const parts: Buffer[] = [];
        request.on("data", (part: Buffer) => parts.push(part));
        request.on("end", () => {
          sessions.get(request.url)?.(JSON.parse(Buffer.concat(parts).toString()));
          response.writeHead(204).end();
        });
        return;
      }
      response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-cache" });
      response.on("close", () => sessions.delete(request.url)).flushHeaders();
      const receive = accept((message) =>
        response.write(`data: ${JSON.stringify(message)}\n\n`) ? undefined : once(response, "drain"),
      );
      sessions.set(request.url, receive);
    });
    return listenOn(server, tls);
  },
  async dial(base, receive) {
    const { Agent, get, request } = base.startsWith("https:") ? https : http;
    const agent = new Agent({ keepAlive: true });
    const url = new URL(randomUUID(), base);
    const parser = createParser({ onEvent: ({ data }) => receive(JSON.parse(data)) });
    const [events] = (await once(get(url, { agent }), "response")) as [IncomingMessage];
    events.setEncoding("utf8").on("data", parser.feed);
    return {
      send(message) {
        const post = request(url, { agent, method: "POST" }, (reply) => reply.resume());
        post.on("error", () => {}).end(JSON.stringify(message));
      },
      close: () => agent.destroy(),
    };
  },
});
