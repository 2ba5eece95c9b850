import { describe, expect, test, vi } from "vitest";
import { call, dial, echo, finish, requestTunnel } from "../testing/client.js";
import { converse, openStream, roundTrip, type Scene, stage, streamEvents } from "../testing/scene.js";

const entryFor = async ({ path }: Scene, wanted: string) =>
  (await path.record()).find((request) => request.path === wanted);
const patiently = { timeout: 60_000 };

describe("mitm-stream", () => {
  test("carries a bidirectional stream, an event stream and a unary call", async (context) => {
    const scene = await stage(context, "mitm-stream");
    await streamEvents(scene);
    await roundTrip(scene.path);
    await converse(scene);

    const engine =
      process.env.TOWLINE_MITMPROXY_ENGINE === "container" ? /in a container of/ : /^mitmdump \d/;
    expect(scene.path.engine).toMatch(engine);
    expect(await scene.path.record()).toMatchObject([
      {
        path: "/stream",
        httpVersion: "1.1",
        status: 200,
        responseType: "text/event-stream",
        responseBytes: 27,
      },
      { path: "/echo", method: "POST", requestBytes: 7, responseBytes: 7 },
      // This one is still open.
      { path: "/duplex", httpVersion: "2", status: 200, responseBytes: 18 },
    ]);
  });

  test("runs without a container too, and is gone once closed", async (context) => {
    vi.stubEnv("TOWLINE_MITMPROXY_ENGINE", "local");
    context.onTestFinished(() => void vi.unstubAllEnvs());
    const { path } = await stage(context, "mitm-stream", { origin: "http1", basePath: "/agent" });
    expect(path.engine).toMatch(/^mitmdump \S+ from (PATH|the private install)/);
    expect(await echo(path, "a", { version: "2" })).toMatchObject({ status: 200, text: "a" });
    await path.close();
    await expect(path.record()).rejects.toThrow("mitmdump has exited");
  });
});

describe("mitm-http1", () => {
  test("does not agree to h2, and streams events over HTTP/1.1", async (context) => {
    const scene = await stage(context, "mitm-http1");
    expect(await dial(scene.path, { ALPNProtocols: ["h2"] })).toMatchObject({ alpnProtocol: false });
    expect(await dial(scene.path, { ALPNProtocols: ["h2", "http/1.1"] })).toMatchObject({
      alpnProtocol: "http/1.1",
    });
    await streamEvents(scene);
    expect(await entryFor(scene, "/stream")).toMatchObject({
      httpVersion: "1.1",
      status: 200,
      requestBytes: 5,
    });
  });
});

describe("mitm-buffer", () => {
  test("holds both a bidirectional stream and an event stream, and passes unary calls", async (context) => {
    const scene = await stage(context, "mitm-buffer");
    const duplex = await call(scene.path, "2", "/duplex");
    duplex.upload.write("ping");
    await expect.poll(() => entryFor(scene, "/duplex"), patiently).toBeDefined();

    const { client, server } = await openStream(scene, "1.1");
    expect(server.request.url).toBe("/stream");
    server.response.write("data: 1\n\n");
    await expect.poll(() => entryFor(scene, "/stream"), patiently).toMatchObject({ status: 200 });
    await roundTrip(scene.path);
    expect(await Promise.race([client.head, duplex.head, "held"])).toBe("held");
    expect(await entryFor(scene, "/duplex")).toMatchObject({ requestBytes: 0, responseBytes: 0 });
    expect(await entryFor(scene, "/stream")).toMatchObject({ responseBytes: 0 });

    server.response.end();
    expect(await finish(client)).toMatchObject({ outcome: "ended", text: "data: 1\n\n" });
    expect(await entryFor(scene, "/stream")).toMatchObject({ responseBytes: 9 });
  });
});

describe("mitm-forward", () => {
  test("signs the origin's name itself, carries every kind of call, and leads nowhere else", async (context) => {
    const scene = await stage(context, "mitm-forward");
    await expect(dial({ ...scene.path, ca: undefined })).rejects.toThrow(/certificate/);
    await streamEvents(scene);
    await converse(scene);
    expect(await entryFor(scene, "/duplex")).toMatchObject({ httpVersion: "2", responseBytes: 18 });
    expect(await requestTunnel(scene.path, scene.origin.url.host)).toMatchObject({ status: 403 });
  });
});
