import { once } from "node:events";
import { constants } from "node:http2";
import { afterEach, expect, test, vi } from "vitest";
import { callOn, connectHttp2, dial, echo, finish } from "../testing/client.js";
import { roundTrip, stage } from "../testing/scene.js";

afterEach(() => void vi.useRealTimers());

test("no-alpn agrees to no protocol", async (context) => {
  const { path } = await stage(context, "no-alpn");
  expect(await dial(path, { ALPNProtocols: ["h2", "http/1.1"] })).toMatchObject({ alpnProtocol: false });
});

test("alpn-http1 sends an alert to a client that offers only h2", async (context) => {
  const { path } = await stage(context, "alpn-http1");
  await expect(dial(path, { ALPNProtocols: ["h2"] })).rejects.toThrow(/no application protocol/);
});

test.for([464, 505])("http2-%i answers HTTP/2 with that status", async (status, context) => {
  const { origin, path } = await stage(context, `http2-${status}`);
  expect(await echo(path, "a", { version: "2" })).toMatchObject({ status });
  expect(origin.echoed).toEqual([]);
});

test("http2-stall agrees to h2 and does not even send SETTINGS", async (context) => {
  const { path } = await stage(context, "http2-stall");
  const session = await connectHttp2(path);
  const settings = once(session, "remoteSettings").catch(() => "failed");
  await roundTrip(path);
  expect(session.alpnProtocol).toBe("h2");
  expect(await Promise.race([settings, "silent"])).toBe("silent");
});

test("http2-goaway warns, lets an open stream go on for a while, and closes", async (context) => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const { origin, path } = await stage(context, "http2-goaway");
  const session = await connectHttp2(path);
  const client = callOn(session, "/stream");
  const { response } = await origin.nextVisit();
  vi.advanceTimersByTime(500);
  expect((await once(session, "goaway"))[0]).toBe(constants.NGHTTP2_NO_ERROR);
  response.write("after the warning");
  await client.inbox.waitFor("after the warning");
  vi.advanceTimersByTime(500);
  await once(session, "close");
});

test("http2-reset resets a long reply, and the connection lives", async (context) => {
  const session = await connectHttp2((await stage(context, "http2-reset")).path);
  const send = (body: string) => {
    const client = callOn(session, "/echo");
    client.upload.end(body);
    return finish(client);
  };
  expect(await send("x".repeat(3000))).toMatchObject({ outcome: "broken" });
  expect(await send("short")).toMatchObject({ outcome: "ended", text: "short" });
});

test("http2-one-stream says so in its SETTINGS", async (context) => {
  const session = await connectHttp2((await stage(context, "http2-one-stream")).path);
  expect((await once(session, "remoteSettings"))[0]).toMatchObject({ maxConcurrentStreams: 1 });
});
