import { execFile, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, openSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { connect, TextBuffer } from "../reference-impl/client/index.js";
import { MAIN, scratchFolder, serve, towline } from "./cli.js";
import { startClient } from "./pair.js";

const missing = ["curl", "jq"].filter((program) => spawnSync(program, ["--version"]).error);

test("the conversation by curl in the spec is what really happens", async ({ skip }) => {
  skip(missing.length > 0 && !process.env.CI, `install ${missing.join(" and ")} with your package manager`);
  const page = await readFile(new URL("../spec/curl.md", import.meta.url), "utf8");
  const blocks = (language) =>
    [...page.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, "gs"))].map((m) => m[1]);
  const { url, token } = await serve(["--demo"]);
  const env = { ...process.env, URL: url, TOWLINE_TOKEN: token, no_proxy: "*" };
  const { stdout } = await promisify(execFile)("sh", ["-ec", blocks("sh").join("")], { env });
  const parse = (json) => JSON.parse(json);
  expect(stdout.trim().split("\n").map(parse)).toEqual(blocks("json").map(parse));
});

test("with no token set, serve makes one, and lets nobody else in", async () => {
  const { url, child, text, done } = await serve([], { env: {} });
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  while (!/^TOWLINE_TOKEN=.+\n/m.test(text("stderr"))) await once(child.stderr, "data");
  await expect(connect(url)).rejects.toMatchObject({ code: "unauthenticated" });
  await expect(connect(url, { token: "guess" })).rejects.toMatchObject({ code: "unauthenticated" });
  const { client } = await startClient(url, { token: /^TOWLINE_TOKEN=(.+)$/m.exec(text("stderr"))[1] });
  await expect(client.open(new TextBuffer("a.txt")).complete(0)).rejects.toThrow(/has no model/);
  child.kill("SIGTERM");
  expect((await done).status).toBe(0);
});

test.each([
  [["serve", "--port", "many"], 2, /port/],
  [["serve", "--tls-cert", "cert.pem"], 2, /go together/],
  [["serve", "--tls-cert", "absent.pem", "--tls-key", "absent.pem"], 1, /absent\.pem/],
  [["sevre"], 2, /unknown command/],
  [[], 2, /Usage/],
])("towline %j exits with %i", async (args, status, message) => {
  const result = await towline(args).done;
  expect([result.status, result.stdout]).toEqual([status, ""]);
  expect(result.stderr).toMatch(message);
});

test("a log that cannot be written does not stop the server", async ({ skip, onTestFinished }) => {
  skip(!existsSync("/dev/full"), "needs /dev/full, as on Linux");
  const env = { ...process.env, TOWLINE_TOKEN: "right", TOWLINE_DATA: scratchFolder() };
  const stdio = ["ignore", "pipe", openSync("/dev/full", "w")];
  const server = spawn(process.execPath, [MAIN, "serve", "--port", "0"], { env, stdio });
  onTestFinished(() => void server.kill("SIGKILL"));
  const url = /http\S+/.exec(await once(server.stdout, "data"))[0];
  const open = await fetch(`${url}/towline.v1.SessionService/Open`, { method: "POST" });
  expect([open.status, (await fetch(`${url}/healthz`)).status]).toEqual([401, 200]);
});
