import { expect, test } from "vitest";
import { echo, requestTunnel } from "../testing/client.js";
import { stage } from "../testing/scene.js";

const BASIC = 'Basic realm="Towline lab"';

test("proxy hides the origin behind a reserved name, and leads nowhere else", async (context) => {
  const { origin, path } = await stage(context, "proxy");
  expect(path.url).toBe("https://origin.towline.invalid");
  expect(await requestTunnel(path, origin.url.host)).toMatchObject({ status: 403 });
  expect(await echo({ url: path.proxy ?? "" }, "a")).toMatchObject({ status: 405 });
});

test.for([
  ["proxy-basic", BASIC],
  ["proxy-mixed-auth", `Negotiate, NTLM, ${BASIC}`],
] as const)("%s challenges a client that leaves out the password", async ([name, challenge], context) => {
  const { path } = await stage(context, name);
  const tunnel = await requestTunnel({ ...path, proxy: new URL(path.proxy ?? "").origin });
  expect(tunnel).toMatchObject({ status: 407, headers: { "proxy-authenticate": challenge } });
});

test.for([
  ["proxy-no-password", 407, BASIC],
  ["proxy-wrong-password", 407, BASIC],
  ["proxy-negotiate", 407, "Negotiate, NTLM"],
  ["proxy-refuses", 403, undefined],
] as const)("%s answers CONNECT with %i", async ([name, status, challenge], context) => {
  const tunnel = await requestTunnel((await stage(context, name)).path);
  expect([tunnel.status, tunnel.headers["proxy-authenticate"]]).toEqual([status, challenge]);
});

test("proxy-down refuses the connection", async (context) => {
  const { path } = await stage(context, "proxy-down");
  await expect(requestTunnel(path)).rejects.toMatchObject({ code: "ECONNREFUSED" });
});
