import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { samplesOf } from "./samples.js";

const run = promisify(execFile);
const INSTALL_MS = 600_000;
const folder = mkdtempSync(join(tmpdir(), "towline-package-"));
let tarball;

beforeAll(async () => {
  // Without its scripts, since a rebuild would change dist/ under the other tests.
  const { stdout } = await run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", folder]);
  tarball = join(folder, stdout.trim().split("\n").at(-1));
});
afterAll(() => rmSync(folder, { recursive: true }));

test("the package is clean under publint and attw", async () => {
  expect(
    (await run("npx", ["--no", "--", "publint", "run", "--strict", "--level", "warning", tarball])).stdout,
  ).toContain("All good");
  const { stdout } = await run("npx", [
    "--no",
    "--",
    "attw",
    tarball,
    "--profile",
    "esm-only",
    "--format",
    "json",
  ]);
  expect(JSON.parse(stdout).analysis.types.kind).toBe("included");
});

describe.each(["a tarball", "a git URL"])("installed outside the checkout from %s", (source) => {
  const cwd = join(folder, source.replaceAll(" ", "-"));
  const options = { cwd, env: { ...process.env, TOWLINE_TOKEN: "secret-token", PORT: "0" } };
  const towline = (...args) => run(join(cwd, "node_modules/.bin/towline"), args, options);

  beforeAll(async () => {
    mkdirSync(cwd);
    writeFileSync(join(cwd, "package.json"), '{"private": true, "type": "module"}');
    const from = source === "a tarball" ? tarball : `git+file://${process.cwd()}`;
    await run("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", from], { cwd });
  }, INSTALL_MS);

  test("the reference client passes the suite", async () => {
    const { stdout } = await towline(
      "conformance",
      "client",
      "--reference",
      "--network",
      "direct",
      "--effort",
      "0.1",
    );
    expect(stdout).toContain("PASS");
  });

  test("the README's server and client run", async () => {
    const [serverCode, clientCode] = samplesOf("README.md");
    writeFileSync(join(cwd, "server.js"), serverCode);
    writeFileSync(join(cwd, "client.js"), clientCode);
    const server = spawn(process.execPath, ["server.js"], {
      ...options,
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void server.kill());
    const [url] = await once(createInterface(server.stdout), "line");
    expect((await run(process.execPath, ["client.js", url], options)).stdout).toBe("Hello, world\n");
  });

  test("it has the schemas and the spec, and no optional package, and says what to install", async () => {
    const has = (path) => existsSync(join(cwd, "node_modules", path));
    expect(["towline/proto/towline/v1/batch.proto", "towline/spec/vectors/edits.json"].map(has)).toEqual([
      true,
      true,
    ]);
    expect(["testcontainers", "openai", "@modelcontextprotocol/client"].filter(has)).toEqual([]);
    await expect(
      towline("serve", "--model-url", "http://127.0.0.1:1/v1", "--model", "any"),
    ).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining('npm install "openai@'),
    });
  });
});
