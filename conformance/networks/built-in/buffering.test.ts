import { expect, test } from "vitest";
import { call, finish } from "../testing/client.js";
import { openStream, roundTrip, stage } from "../testing/scene.js";

const WRITE_BYTES = 1500;

test.for([
  ["buffer-body", [0, 0, 0]],
  ["buffer-one-write", [0, 1500, 3000]],
  ["buffer-after-first", [1500, 1500, 1500]],
  ["buffer-after-2k", [1500, 2048, 2048]],
  ["buffer-blocks", [0, 0, 4096]],
] as const)(
  "%s has passed %j bytes after three writes, and all at the end",
  async ([name, passed], context) => {
    const scene = await stage(context, name);
    const { client, server } = await openStream(scene, "1.1");
    for (const expected of passed) {
      server.response.write("x".repeat(WRITE_BYTES));
      await roundTrip(scene.path);
      await client.inbox.waitFor("x".repeat(expected));
      expect(client.inbox.text).toHaveLength(expected);
    }
    expect(await client.head).toMatchObject({ status: 200 });
    server.response.end();
    expect((await finish(client)).text).toHaveLength(3 * WRITE_BYTES);
  },
);

test("buffer-uploads holds a request until it ends", async (context) => {
  const { origin, path } = await stage(context, "buffer-uploads");
  const client = await call(path, "2", "/upload");
  const visit = origin.nextVisit();
  client.upload.write("a");
  await roundTrip(path);
  expect(await Promise.race([visit, "held"])).toBe("held");
  client.upload.end();
  await visit;
});
