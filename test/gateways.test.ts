import { createServer, request } from "node:http";
import { createServer as createTcpServer } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { connect, TextBuffer } from "../reference-impl/client/index.js";
import { diagnose } from "../reference-impl/doctor/index.js";
import { createServer as createTowline, sharedToken } from "../reference-impl/server/index.js";
import { startClient, startServer, TOKEN } from "./pair.js";
import { listen, reach } from "./sockets.js";

const agent = { complete: () => ["ok"] };
const complete = async (client) =>
  (await client.open(new TextBuffer(crypto.randomUUID(), "")).complete(0)).text;

/** A gateway that answers by itself with whatever `refuse` gives: a status and headers. */
async function gateway(refuse) {
  const { url } = await startServer(agent);
  const server = createServer(async (incoming, outgoing) => {
    const body = Buffer.concat(await incoming.toArray().catch(() => []));
    const refusal = refuse(incoming, body);
    if (refusal) return outgoing.writeHead(...refusal).end();
    const { method, headers } = incoming;
    request(url + incoming.url, { method, headers, agent: false }, (reply) => {
      reply.on("error", () => {}).pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    })
      .on("error", () => outgoing.destroy())
      .end(body);
  });
  return `http://${await listen(server)}`;
}

/** A proxy that gives these answers to CONNECT in turn, and the last from then on. */
async function proxy(...answers) {
  const { url } = await startServer(agent);
  const server = createTcpServer((socket) =>
    socket.once("data", () => {
      const answer = answers.length > 1 ? answers.shift() : answers[0];
      if (!answer.includes(" 200 ")) return socket.end(answer);
      socket.write(answer);
      socket.pipe(reach(url)).pipe(socket);
    }),
  );
  return listen(server);
}

const OK = "HTTP/1.1 200 OK\r\n\r\n";

test.for([
  ["bare line feeds", ["HTTP/1.0 200 OK\nVia: old\n\n"]],
  ["two framings", ["HTTP/1.1 200 OK\r\nContent-Length: 0\r\nTransfer-Encoding: chunked\r\n\r\n"]],
  ["429 at first", ["HTTP/1.1 429 Busy\r\n\r\n", OK]],
  ["503 and Retry-After at first", ["HTTP/1.1 503 Busy\r\nRetry-After: 0\r\n\r\n", OK]],
])("a proxy that answers CONNECT with %s is got through", async ([, answers]) => {
  // With a password, nothing is dialled ahead, so the first answer goes to Open.
  const via = `http://ada:secret@${await proxy(...answers)}`;
  const { client } = await startClient("http://agent.test", { proxy: via });
  expect(await complete(client)).toBe("ok");
});

test("a gateway's passing demand for Negotiate does not end the session", async () => {
  let refusals = 0;
  const url = await gateway(() => refusals-- > 0 && [401, { "www-authenticate": "Negotiate" }]);
  const { client, states } = await startClient(url, { carriers: ["poll"] });
  await complete(client);
  refusals = 4;
  expect(await complete(client)).toBe("ok");
  expect(refusals).toBeLessThan(0);
  expect(states.items.filter(({ error }) => error)).toEqual([]);
});

test.for([
  [403, 20_000, "upload_limit"],
  [413, 7000, "upload_too_large"],
])("the doctor names a gateway that answers %s to more than %s bytes", async ([status, limit, code]) => {
  const url = await gateway((_, body) => body.length > limit && [status]);
  const { checks } = await diagnose(url, { token: TOKEN });
  expect(checks.find(({ id }) => id === "upload")).toMatchObject({ status: "warn", code });
});

test("behind middleware that reads the body, Open fails and says so", async () => {
  const towline = createTowline({ authenticate: sharedToken(`${TOKEN}\n`) });
  onTestFinished(() => towline.close());
  const address = await listen(
    createServer((incoming, outgoing) =>
      incoming.resume().on("close", () => towline.handler(incoming, outgoing)),
    ),
  );
  await expect(connect(`http://${address}`, { token: TOKEN })).rejects.toThrow(
    "other middleware has read the body",
  );
});
