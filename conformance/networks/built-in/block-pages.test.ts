import { describe, expect, test } from "vitest";
import { echo } from "../testing/client.js";
import { roundTrip, stage, untilFault } from "../testing/scene.js";

const blockPage = (status: number) => ({
  status,
  headers: { "content-type": "text/html; charset=utf-8" },
  text: expect.stringContaining("Blocked"),
});

describe.for([200, 302, 403, 511])("status %i", (status) => {
  test("a passing block page replaces one request", async (context) => {
    const { origin, path } = await stage(context, `block-${status}-passing`);
    const { body, result } = await untilFault(path);
    expect(await result).toMatchObject(blockPage(status));
    await roundTrip(path);
    expect(origin.echoed.map((seen) => seen.body)).not.toContain(body);
  });

  test("a lasting block page replaces every request", async (context) => {
    const { origin, path } = await stage(context, `block-${status}`);
    expect(await echo(path, "a")).toMatchObject(blockPage(status));
    expect(await echo(path, "a", { version: "2" })).toMatchObject(blockPage(status));
    expect(origin.echoed).toEqual([]);
  });
});

test("the 302 leads to a sign-in page on another origin", async (context) => {
  const { path } = await stage(context, "block-302");
  const reply = await fetch(path.url);
  expect(new URL(reply.url).origin).not.toBe(path.url);
  expect(await reply.text()).toContain("Sign in");
});

test("block-reply-passing delivers the request whose reply it blocks", async (context) => {
  const { origin, path } = await stage(context, "block-reply-passing");
  const { body, result } = await untilFault(path);
  expect(await result).toMatchObject(blockPage(200));
  expect(origin.echoed.at(-1)?.body).toBe(body);
});
