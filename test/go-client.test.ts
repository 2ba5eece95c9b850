import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder, serve, towline } from "./cli.js";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const BIN = join(ROOT, ".cache", "examples", "go");
const run = promisify(execFile);

const skip = !process.env.CI && spawnSync("go", ["version"]).error !== undefined;
const title = skip ? "the Go client (needs go on PATH: see https://go.dev/doc/install)" : "the Go client";

/** Runs the example program on a text, and gives what it prints. */
function complete(url: string, token: string, text: string) {
  const running = run(join(BIN, "complete"), [url], { env: { TOWLINE_TOKEN: token }, timeout: 30_000 });
  running.child.stdin?.end(text);
  return running;
}

describe.skipIf(skip)(title, { timeout: 180_000 }, () => {
  // The first build downloads and compiles grpc-go. Later ones come from Go's cache.
  beforeAll(async () => {
    await run("npm", ["run", "--silent", "sdk:go"], { cwd: ROOT });
    await run("go", ["build", "-o", `${BIN}/`, "./cmd/..."], { cwd: join(ROOT, "examples", "go") });
  }, 600_000);

  test.for(["direct", "cut", "mitm-stream"])("passes the conformance suite on %s", async (network) => {
    const file = join(scratchFolder(), "report.json");
    const args = ["conformance", "client", "--network", network, "--json", file, "--", join(BIN, "adapter")];
    const { status, stdout, stderr } = await towline(args).done;
    expect(status, stdout + stderr).toBe(0);

    // A run also passes if most of its checks were not applicable.
    const checks: { id: string; status: string }[] = JSON.parse(readFileSync(file, "utf8")).checks;
    const passed = checks.filter((check) => check.status === "pass").map((check) => check.id);
    expect(passed, stdout).toEqual(expect.arrayContaining(["ordering", "stale-discard", "cancellation"]));
  });

  test.for([
    { networks: ["redirect", "cookie-gate", "strip-headers"], verdict: 1 },
    { networks: ["redirect", "cookie-gate", "strip-headers", "direct"], verdict: 0 },
  ])(
    "is warned where grpc-go cannot connect, and exits with $verdict on $networks",
    async ({ networks, verdict }) => {
      const flags = [
        ...networks.flatMap((name) => ["--network", name]),
        ...["redirects-and-cookies", "no-trailers", "ordering"].flatMap((id) => ["--only", id]),
      ];
      const args = [
        "conformance",
        "client",
        ...flags,
        "--effort",
        "0.1",
        "--json",
        "--",
        join(BIN, "adapter"),
      ];
      const { status, stdout } = await towline(args).done;
      expect(JSON.parse(stdout).checks.slice(0, 6)).toMatchObject(
        ["CAR-18", "CAR-18", "CAR-19"].flatMap((rule) => [
          { status: "warning", failure: { rule } },
          { id: "ordering", status: "not applicable" },
        ]),
      );
      expect(status, stdout).toBe(verdict);
    },
  );

  test("completes a word with the reference server, over stock grpc-go", async () => {
    const { url, token } = await serve(["--demo"]);
    // Longer than one frame, and with offsets that differ between UTF-8, UTF-16 and code points.
    const text = `${"😀 é\r\n".repeat(5_000)}towline tow`;
    expect((await complete(url, token, text)).stdout).toBe(`${text}line\n`);
  });

  test("says that the reference server refused its token", async () => {
    const { url } = await serve(["--demo"]);
    await expect(complete(url, "wrong-token", "towline tow")).rejects.toMatchObject({
      code: 1,
      stderr: expect.stringContaining("Unauthenticated"),
    });
  });
});
