import { createServer as createHttpServer, request } from "node:http";
import { createServer } from "node:net";
import { Duplex } from "node:stream";
import { expect, test } from "vitest";
import { connect, TextBuffer } from "../reference-impl/client/index.js";
import { diagnose } from "../reference-impl/doctor/index.js";
import { CARRIERS, pair, startClient, startServer, TOKEN } from "./pair.js";
import { listen, reach } from "./sockets.js";

const TEXT = "line 😀\r\n".repeat(20_000);
const agent = { complete: ({ document }) => document.text };
const PASSWORD = "p@ss/word";

async function expectEcho(client) {
  const document = client.open(new TextBuffer("a", TEXT));
  for (let i = 0; i < 2; i++) expect((await document.complete(0)).text === TEXT).toBe(true);
}

/** A SOCKS 4a and 5 proxy that takes every name to mean `url`. It notes the names in `asked`. */
function socksProxy(url, asked) {
  return createServer(async (socket) => {
    const next = () => new Promise((resolve) => socket.once("data", resolve));
    const greeting = await next();
    if (greeting[0] === 4) {
      asked.add(greeting.subarray(8).toString().split("\0")[1]);
      socket.write(Uint8Array.of(0, 90, 0, 0, 0, 0, 0, 0));
    } else {
      socket.write(Uint8Array.of(5, 2));
      if (!(await next()).toString().endsWith(PASSWORD)) return socket.end(Uint8Array.of(1, 1));
      socket.write(Uint8Array.of(1, 0));
      asked.add((await next()).subarray(5, -2).toString());
      socket.write(Uint8Array.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0));
    }
    socket.pipe(reach(url)).pipe(socket);
  });
}

test.each(["socks4", "socks5"].flatMap((scheme) => CARRIERS.map((carrier) => [scheme, carrier])))(
  "a %s proxy resolves the name, and carries %s",
  async (scheme, carrier) => {
    const asked = new Set();
    const address = await listen(socksProxy((await startServer(agent)).url, asked));
    const proxy = `${scheme}://ada:${PASSWORD}@${address}`;
    await expectEcho((await startClient("http://agent.test", { proxy, carriers: [carrier] })).client);
    expect([...asked]).toEqual(["agent.test"]);
  },
);

test("a SOCKS proxy's refusal of the password is named, and does not quote it", async () => {
  const proxy = `socks5://ada:mistyped@${await listen(socksProxy("", new Set()))}`;
  const error = await connect("http://agent.test", { proxy }).catch((thrown) => thrown);
  expect([error.code, error.cause, error.message.includes("mistyped")]).toEqual([
    "proxy_credentials",
    undefined,
    false,
  ]);
});

test("an http: server is reached through a proxy that refuses CONNECT", async () => {
  const { url } = await startServer(agent);
  const seen = new Set();
  const proxy = createHttpServer((incoming, outgoing) => {
    const { method, headers } = incoming;
    const target = new URL(incoming.url);
    seen.add(`${target.origin} ${atob(headers["proxy-authorization"].split(" ")[1])}`);
    const forwarded = request(url + target.pathname, { method, headers, agent: false }, (reply) => {
      reply.on("error", () => {}).pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    incoming.pipe(forwarded.on("error", () => outgoing.destroy()));
  }).on("connect", (_request, socket) => socket.end("HTTP/1.1 403 Forbidden\r\n\r\n"));
  const { client, states } = await startClient("http://agent.test", {
    proxy: `ada:${PASSWORD}@${await listen(proxy)}`,
  });
  await states.until(
    ({ carrier, failures }) => carrier === "sse" && failures.duplex?.code === "proxy_refused",
  );
  await expectEcho(client);
  expect([...seen]).toEqual([`http://agent.test ada:${PASSWORD}`]);
});

test.each(["sse", "poll"])("%s runs on the host's fetch", async (carrier) => {
  const methods = new Set();
  const send = (url, init) => {
    methods.add(url.pathname.split("/").at(-1));
    return fetch(url, init);
  };
  await expectEcho((await pair(agent, { fetch: send, carriers: ["duplex", carrier] })).client);
  expect([...methods].sort()).toEqual(["Append", "Open", carrier === "sse" ? "Events" : "Poll"].sort());
});

test.each(CARRIERS)("%s runs without TLS on a stream from the host that is no socket", async (carrier) => {
  const { url } = await startServer(agent);
  const dial = async () => {
    const socket = reach(url);
    return Duplex.from({ readable: socket, writable: socket });
  };
  await expectEcho((await startClient(url, { dial, carriers: [carrier] })).client);
});

test("the doctor leaves the server's name to the host's dial", async () => {
  const { url } = await startServer(agent);
  const options = { token: TOKEN, dial: async () => reach(url), carriers: ["duplex"] };
  const { ok, checks } = await diagnose("http://localhost", options);
  expect([ok, checks.find(({ id }) => id === "dns").status]).toEqual([true, "skip"]);
});
