import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { echo, finish } from "../testing/client.js";
import { openStream, roundTrip, stage, untilFault } from "../testing/scene.js";

beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] }));
afterEach(() => void vi.useRealTimers());

test("upload-limit passes 32 KiB and not a byte more", async (context) => {
  const { origin, path } = await stage(context, "upload-limit");
  expect(await echo(path, "x".repeat(32_768))).toMatchObject({ status: 200 });
  expect(await echo(path, "x".repeat(32_769))).toMatchObject({ status: 413 });
  expect(origin.echoed).toHaveLength(1);
});

test.for([
  ["rate-limit", 429, { "retry-after": "1" }],
  ["unavailable", 503, { "retry-after": "1" }],
  ["bad-gateway", 502, {}],
  ["token-expiry", 401, { "www-authenticate": 'Bearer error="invalid_token"' }],
] as const)(
  "%s answers one request with %i, and then none for a while",
  async ([name, status, headers], context) => {
    const { origin, path } = await stage(context, name);
    const { body, result } = await untilFault(path);
    expect(await result).toMatchObject({ status, headers });
    expect(origin.echoed.map((seen) => seen.body)).not.toContain(body);
    for (let count = 0; count < 8; count++) {
      await roundTrip(path);
    }
    vi.advanceTimersByTime(2000);
    for (let count = 0; count < 8; count++) {
      await echo(path, "a");
    }
    expect(path.faultCount()).toBe(2);
  },
);

test.for([502, 504])("hold-limit-%i gives up on a held request after 1 s", async (status, context) => {
  const { client } = await openStream(await stage(context, `hold-limit-${status}`), "1.1");
  vi.advanceTimersByTime(1000);
  expect(await finish(client)).toMatchObject({ status, outcome: "ended" });
});

test("cookie-gate admits a client that returns its cookie", async (context) => {
  const { path } = await stage(context, "cookie-gate");
  const { status, headers } = await echo(path, "a");
  expect([status, headers?.location]).toEqual([307, "/echo"]);
  await roundTrip({
    ...path,
    headers: { cookie: `other=1; ${headers?.["set-cookie"]?.[0]?.split(";")[0]}` },
  });
});

test("redirect leads a client that follows it to the upstream", async (context) => {
  const { origin, path } = await stage(context, "redirect");
  vi.useRealTimers();
  const reply = await fetch(`${path.url}/echo`, { method: "POST", body: "a" });
  expect([reply.url, await reply.text()]).toEqual([`${path.url}/moved/echo`, "a"]);
  expect(origin.echoed).toMatchObject([{ path: "/echo" }]);
});

test("base-path serves nothing outside its path", async (context) => {
  const { path } = await stage(context, "base-path");
  expect(await echo({ url: new URL(path.url).origin }, "a")).toMatchObject({ status: 404 });
});

test("token-revoked refuses any token", async (context) => {
  const { path } = await stage(context, "token-revoked");
  expect(await echo({ ...path, headers: { authorization: "Bearer a" } }, "a")).toMatchObject({ status: 401 });
});
