import { expect, onTestFinished, test, vi } from "vitest";
import { echo } from "../testing/client.js";
import { stage } from "../testing/scene.js";

test.for([
  ["gzip", "gzip"],
  ["brotli", "br"],
] as const)("%s compresses a reply unasked", async ([name, coding], context) => {
  const { path } = await stage(context, name);
  const text = "x".repeat(10_000);
  expect(await echo(path, text)).toMatchObject({ text, headers: { "content-encoding": coding } });
  expect((await path.record())[0]?.responseBytes).toBeLessThan(200);
});

/** A clock that moves only when it is read. */
function virtualClock(stepMs) {
  let now = 0;
  const spy = vi.spyOn(performance, "now").mockImplementation(() => (now += stepMs));
  onTestFinished(() => spy.mockRestore());
}

test.for(["1.1", "2"] as const)(
  "rechunk splits characters over HTTP/%s, and loses none",
  async (version, context) => {
    const { origin, path } = await stage(context, "rechunk");
    virtualClock(0);
    const text = "\u{1F6A2}\r\n".repeat(20);
    const result = await echo(path, text, { version });
    expect(result.text).toBe(text);
    expect(result.headers).not.toHaveProperty("content-length");
    expect(origin.echoed[0]?.headers).not.toHaveProperty("content-length");
    expect(result.chunks.some((chunk) => chunk.toString().includes("\uFFFD"))).toBe(true);
  },
);

test("rechunk stops cutting a write that it has held for long", async (context) => {
  const { path } = await stage(context, "rechunk");
  virtualClock(10);
  const text = "x".repeat(256);
  const result = await echo(path, text);
  expect(result.text).toBe(text);
  expect(result.chunks.length).toBeLessThanOrEqual(3);
});

test("strip-headers keeps only well-known headers", async (context) => {
  const { origin, path } = await stage(context, "strip-headers");
  const result = await echo({ ...path, headers: { authorization: "Bearer a", "x-custom": "1" } }, "a");
  expect(origin.echoed[0]?.headers).toHaveProperty("authorization");
  expect(origin.echoed[0]?.headers).not.toHaveProperty("x-custom");
  expect(result.headers).toHaveProperty("content-type");
  expect(result.headers).not.toHaveProperty("x-origin");
});

test.for([
  ["rewrite-content-type", { "content-type": 'TEXT/PLAIN; charset="UTF-8"', via: "1.1 gateway" }],
  ["no-keep-alive", { connection: "close" }],
] as const)("%s sets %j", async ([name, headers], context) => {
  expect(await echo((await stage(context, name)).path, "a")).toMatchObject({ text: "a", headers });
});
