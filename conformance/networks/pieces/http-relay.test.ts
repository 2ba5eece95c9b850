import { once } from "node:events";
import http from "node:http";
import { describe, expect, test } from "vitest";
import { call, callOn, connectHttp2, dial, echo, finish } from "../testing/client.js";
import { openStream, roundTrip, stage } from "../testing/scene.js";

/** This network is the relay with nothing but a change of path. */
const RELAY = "base-path";

describe.for(["1.1", "2"] as const)("over HTTP/%s", (version) => {
  test("passes bodies larger than any buffer, and names the upstream in Host", async (context) => {
    const { origin, path } = await stage(context, RELAY, { origin: "http1" });
    const body = "0123456789".repeat(400_000);
    expect((await echo(path, body, { version })).text === body).toBe(true);
    expect(origin.echoed[0]?.headers.host).toBe(origin.url.host);
  });

  test("does not turn the upstream's reset into a clean end", async (context) => {
    const scene = await stage(context, RELAY);
    const { client, server } = await openStream(scene, version);
    server.response.write("partial");
    await client.inbox.waitFor("partial");
    scene.origin.close();
    expect(await client.outcome).toBe("broken");
  });

  test("tells the upstream when the client goes", async (context) => {
    const { client, server } = await openStream(await stage(context, RELAY), version);
    server.response.write("partial");
    await client.inbox.waitFor("partial");
    const closed = once(server.response, "close");
    client.upload.destroy();
    await closed;
  });

  test("answers 502 while the upstream is down", async (context) => {
    const { origin, path } = await stage(context, RELAY);
    origin.close();
    expect(await echo(path, "a", { version })).toMatchObject({ status: 502 });
  });
});

test("keeps a gRPC status that comes in the headers", async (context) => {
  const { origin, path } = await stage(context, RELAY);
  const client = await call(path, "2", "/call");
  client.upload.end();
  const { response } = await origin.nextVisit();
  response.writeHead(200, { "grpc-status": "16" });
  response.end();
  expect(await finish(client)).toMatchObject({ outcome: "ended", headers: { "grpc-status": "16" } });
});

test("serves many streams on one HTTP/2 connection", async (context) => {
  const { path } = await stage(context, RELAY);
  const session = await connectHttp2(path);
  const bodies = Array.from({ length: 50 }, (_, index) => `body ${index}`);
  const results = bodies.map((body) => {
    const client = callOn(session, `${new URL(path.url).pathname}/echo`);
    client.upload.end(body);
    return finish(client);
  });
  expect((await Promise.all(results)).map(({ text }) => text)).toEqual(bodies);
});

test("keeps an HTTP/1.1 connection usable after an early answer to a large upload", async (context) => {
  const { origin, path } = await stage(context, RELAY);
  const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  const first = http.request(`${path.url}/early`, { method: "POST", agent }, (reply) => reply.resume());
  first.write("start");
  (await origin.nextVisit()).response.end();
  await once(first, "response");
  first.end("x".repeat(1_000_000));
  const [second] = await once(
    http.request(`${path.url}/echo`, { method: "POST", agent }).end("a"),
    "response",
  );
  expect(second.statusCode).toBe(200);
});

test.for(["", "PR", "PRI nonsense\r\n\r\n".repeat(4), "\0\0\0\0\0"])(
  "outlives a client that sends %j",
  async (bytes, context) => {
    const { path } = await stage(context, RELAY);
    const socket = await dial(path);
    await new Promise((resolve) => socket.resume().end(bytes).once("close", resolve));
    await roundTrip(path);
  },
);
