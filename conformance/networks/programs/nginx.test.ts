import { expect, test } from "vitest";
import { echo, finish } from "../testing/client.js";
import { openStream, roundTrip, stage, streamEvents } from "../testing/scene.js";

test("nginx has no HTTP/2, and streams only a reply that asks for it", async (context) => {
  const scene = await stage(context, "nginx");
  expect(scene.path.engine).toMatch(/^nginx \d/);
  expect(await echo(scene.path, "a", { version: "2" })).toMatchObject({ outcome: "broken" });
  await streamEvents(scene);

  const { client, server } = await openStream(scene, "1.1", {});
  server.response.write("data: 1\n\n");
  await roundTrip(scene.path);
  expect(client.inbox.text).toBe("");
  server.response.end();
  expect(await finish(client)).toMatchObject({ text: "data: 1\n\n" });
});

test("nginx passes an upload that it spools to disk, and refuses one over 1 MiB", async (context) => {
  const { path } = await stage(context, "nginx");
  expect((await echo(path, "x".repeat(500_000))).text).toHaveLength(500_000);
  expect(await echo({ ...path, headers: { "content-length": 2 ** 20 + 1 } }, "")).toMatchObject({
    status: 413,
  });
});
