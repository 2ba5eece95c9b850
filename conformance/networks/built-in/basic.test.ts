import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { echo, finish } from "../testing/client.js";
import { converse, openStream, roundTrip, stage, streamEvents } from "../testing/scene.js";

describe("direct", () => {
  test("is the upstream itself unless a port is asked for", async (context) => {
    const { origin, path } = await stage(context, "direct", { origin: "https", basePath: "/agent/" });
    expect(path).toMatchObject({ url: `${origin.url}agent`, ca: origin.ca });
  });

  test.for(["h2c", "https"] as const)(
    "on a port, streams both ways to an %s upstream",
    async (origin, context) => {
      const scene = await stage(context, "direct", { origin, port: 0 });
      await streamEvents(scene);
      const { client, server } = await converse(scene);
      const trailers = once(client.upload, "trailers");
      client.upload.end();
      server.response.addTrailers({ "grpc-status": "0" });
      server.response.end();
      expect((await trailers)[0]).toMatchObject({ "grpc-status": "0" });
      expect(await client.outcome).toBe("ended");
    },
  );
});

describe("cut", () => {
  test.for(["1.1", "2"] as const)("breaks a long HTTP/%s reply at both ends", async (version, context) => {
    const scene = await stage(context, "cut");
    const { client, server } = await openStream(scene, version);
    const serverClosed = once(server.response, "close");
    server.response.write("x".repeat(10_000));
    expect(await client.outcome).toBe("broken");
    await serverClosed;
    expect(scene.path.faultCount()).toBe(1);
  });

  test("lets a large message through if it is sent often enough", async (context) => {
    const { path } = await stage(context, "cut");
    const body = "x".repeat(100_000);
    const outcomes = [];
    for (let attempt = 0; attempt < 16; attempt++) {
      outcomes.push((await echo(path, body)).text === body);
    }
    expect([outcomes[0], outcomes.slice(14).includes(true)]).toEqual([false, true]);
  });

  test("cuts at the same points for the same seed", async (context) => {
    const survivors = async (seed: number) => {
      const { path } = await stage(context, "cut", { seed });
      const outcomes = [];
      for (let attempt = 0; attempt < 24; attempt++) {
        outcomes.push((await echo(path, "x".repeat(1600))).outcome);
      }
      return outcomes;
    };
    const first = await survivors(1);
    expect(await survivors(1)).toEqual(first);
    expect(await survivors(2)).not.toEqual(first);
  });
});

describe("buffer", () => {
  test.for(["1.1", "2"] as const)("holds an HTTP/%s reply until it ends", async (version, context) => {
    const scene = await stage(context, "buffer");
    const { client, server } = await openStream(scene, version);
    server.response.write("first ");
    await expect.poll(async () => (await scene.path.record())[0]?.status, { timeout: 60_000 }).toBe(200);
    await roundTrip(scene.path);
    expect(await Promise.race([client.head, "held"])).toBe("held");

    server.response.end("last");
    expect(await finish(client)).toMatchObject({ outcome: "ended", text: "first last" });
  });
});

describe("no-http2", () => {
  test("refuses HTTP/2 and streams HTTP/1.1", async (context) => {
    const scene = await stage(context, "no-http2");
    expect(await echo(scene.path, "a", { version: "2" })).toMatchObject({ outcome: "broken" });
    await streamEvents(scene);
    expect(await scene.path.record()).toEqual([
      {
        method: "POST",
        path: "/stream",
        httpVersion: "1.1",
        status: 200,
        responseType: "text/event-stream",
        requestBytes: 5,
        responseBytes: 27,
      },
    ]);
  });
});
