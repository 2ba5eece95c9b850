import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, type TestContext, test, vi } from "vitest";
import { networks } from "../conformance/networks/catalog.js";
import { echo, Inbox } from "../conformance/networks/testing/client.js";
import { startOrigin } from "../conformance/networks/testing/origin.js";
import { stage } from "../conformance/networks/testing/scene.js";

const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const UPSTREAM = ["--upstream", "http://127.0.0.1:1"];

function runLab(args: readonly string[], env = process.env) {
  return spawnSync(process.execPath, [MAIN, "lab", ...args], { encoding: "utf8", env, timeout: 60_000 });
}

/** Starts the command in a process group and a temporary folder of its own, before an HTTP/1.1 server. */
async function startLab(context: TestContext, name: string) {
  const origin = await startOrigin("http1");
  const scratch = mkdtempSync(join(tmpdir(), "towline-lab-test-"));
  // Squid and nginx read their files after giving up root.
  chmodSync(scratch, 0o755);
  const child = spawn(process.execPath, [MAIN, "lab", name, "--upstream", `${origin.url}agent/`], {
    env: { ...process.env, TMPDIR: scratch },
    detached: true,
  });
  const exited = once(child, "exit");
  context.onTestFinished(() => {
    child.kill();
    origin.close();
    rmSync(scratch, { recursive: true, force: true });
  });
  const output = new Inbox().watch(child.stdout);
  await output.waitFor("\n");
  const field = (label: string) => new RegExp(`^${label} (.+)$`, "m").exec(output.text)?.[1];
  const caFile = field("ca:");
  const entry = {
    url: field("listening on") ?? "",
    proxy: field("proxy:"),
    ca: caFile && readFileSync(caFile, "utf8"),
  };
  return { origin, child, exited, scratch, entry, caFile };
}

test("--list has a line for every network", () => {
  const { status, stdout } = runLab(["--list"]);
  const names = stdout
    .trim()
    .split("\n")
    .slice(1)
    .map((line) => line.split(" ")[0]);
  expect([status, names]).toEqual([0, networks.map(({ name }) => name)]);
});

test.for([
  [[], "name a network"],
  [["nonesuch", ...UPSTREAM], 'no network is named "nonesuch"'],
  [["cut"], "--upstream is required"],
  [["cut", "--upstream", "localhost:80"], "http or https URL"],
  [["cut", "--upstream", "http://user:secret@127.0.0.1"], "no password"],
  [["cut", ...UPSTREAM, "--port", "65536"], "--port must be"],
  [["cut", ...UPSTREAM, "--seed", "1.5"], "--seed must be"],
] as const)("%j is wrong usage", ([args, message]) => {
  expect(runLab(args)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringContaining(message) });
});

test("a taken port, a bad CA file and a bad setting are failures, each with its cause", async (context) => {
  const { origin } = await stage(context, "direct");
  const failure = (message: string) => ({ status: 1, stdout: "", stderr: expect.stringContaining(message) });
  expect(runLab(["proxy", ...UPSTREAM, "--port", origin.url.port])).toMatchObject(failure("is in use"));
  expect(runLab(["cut", ...UPSTREAM, "--upstream-ca", MAIN])).toMatchObject(failure("no PEM certificate"));
  const env = { ...process.env, TOWLINE_MITMPROXY_ENGINE: "cloud" };
  expect(runLab(["mitm-http1", ...UPSTREAM], env)).toMatchObject(failure("auto, container or local"));
});

test("what it prints is enough to reach the upstream, and Ctrl-C ends it cleanly", async (context) => {
  const { origin, child, exited, entry, caFile } = await startLab(context, "proxy-basic");
  expect(await echo(entry, "a", { version: "2" })).toMatchObject({ status: 200, text: "a" });
  expect(origin.echoed).toMatchObject([{ path: "/agent/echo" }]);
  child.kill("SIGINT");
  expect(await exited).toEqual([0, null]);
  expect(existsSync(caFile ?? MAIN)).toBe(false);
});

/** The processes of a group that still run. Orphans stay as zombies where process 1 does not reap them. */
function survivors(group: number): string[] {
  const { stdout } = spawnSync("ps", ["-A", "-o", "pgid=,stat=,args="], { encoding: "utf8" });
  return stdout.split("\n").filter((line) => new RegExp(`^\\s*${group}\\s+[^Z\\s]`).test(line));
}

test.for([
  ["mitm-stream", "SIGINT"],
  ["mitm-stream", "SIGKILL"],
  ["nginx", "SIGINT"],
  ["nginx", "SIGKILL"],
  ["squid", "SIGINT"],
  ["squid", "SIGKILL"],
] as const)("%s leaves no process behind after %s", async ([name, signal], context) => {
  vi.stubEnv("TOWLINE_MITMPROXY_ENGINE", "local");
  context.onTestFinished(() => void vi.unstubAllEnvs());
  // Skips the test if the program is missing.
  await (await stage(context, name)).path.close();
  const { child, exited, scratch } = await startLab(context, name);
  const group = child.pid as number;
  expect(survivors(group).length).toBeGreaterThan(2);

  // A terminal sends Ctrl-C to the whole group.
  process.kill(signal === "SIGINT" ? -group : group, signal);
  await exited;
  await expect.poll(() => survivors(group), { timeout: 60_000 }).toEqual([]);
  if (signal === "SIGINT") {
    expect(readdirSync(scratch)).toEqual([]);
  }
});
