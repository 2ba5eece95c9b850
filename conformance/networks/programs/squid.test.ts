import { expect, test } from "vitest";
import { requestTunnel } from "../testing/client.js";
import { converse, roundTrip, stage, streamEvents } from "../testing/scene.js";

test("Squid tunnels every kind of call, given the password, and only to the origin", async (context) => {
  const scene = await stage(context, "squid");
  const { origin, path } = scene;
  expect(path.engine).toMatch(/^Squid \d/);
  await roundTrip(path);
  await streamEvents(scene);
  await converse(scene);

  const { host } = new URL(path.proxy ?? "");
  expect(await requestTunnel({ ...path, proxy: `http://${host}` })).toMatchObject({ status: 407 });
  expect(await requestTunnel({ ...path, proxy: `http://lab:wrong@${host}` })).toMatchObject({ status: 407 });
  expect(await requestTunnel(path, origin.url.host)).toMatchObject({ status: 403 });
});
