import { execFile, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { scratchFolder, serve, towline } from "./cli.js";

const run = promisify(execFile);
const root = fileURLToPath(new URL("..", import.meta.url));
const python = join(root, ".cache/python/bin/python3");
const example = (name: string) => join(root, "examples/python", name);
const env = { PYTHONPATH: join(root, "sdk/python/gen"), PYTHONDONTWRITEBYTECODE: "1" };

const probe = "import ensurepip, sys; sys.exit(sys.version_info < (3, 11))";
const skipped = !process.env.CI && spawnSync("python3", ["-c", probe]).status !== 0;
const advice = skipped
  ? " (skipped: needs python3, 3.11 or later: apt install python3-venv, or python.org)"
  : "";

describe.skipIf(skipped)(`the Python client${advice}`, { timeout: 240_000 }, () => {
  beforeAll(() => run("npm", ["run", "--silent", "sdk:python"], { cwd: root }), 300_000);

  test.for(["direct", "cut", "mitm-http1", "mitm-buffer"])("conforms on %s", async (network) => {
    const file = join(scratchFolder(), "report.json");
    const options = ["--network", network, "--seed", "1", "--effort", "0.25", "--json", file];
    const { status, stdout, stderr } = await towline(
      ["conformance", "client", ...options, "--", python, example("adapter.py")],
      { env },
    ).done;
    expect(status, stdout + stderr).toBe(0);

    const checks: { id: string; status: string }[] = JSON.parse(readFileSync(file, "utf8")).checks;
    const withStatus = (wanted: string) =>
      checks.filter((check) => check.status === wanted).map((check) => check.id);
    expect(withStatus("warning"), stdout).toEqual([]);
    expect(withStatus("pass"), stdout).toEqual(
      expect.arrayContaining([
        "carrier-choice",
        "ordering",
        "stale-discard",
        "cancellation",
        "fallback-equivalence",
      ]),
    );
  });

  test("agrees with the specification's test vectors", async () => {
    const { stderr } = await run(python, ["-m", "unittest"], {
      cwd: example("."),
      env: { ...process.env, ...env },
    });
    expect(stderr).toMatch(/Ran [1-9]\d* tests/);
  });

  test("completes a word against the reference server, after an astral character", async () => {
    const { url, token } = await serve(["--demo"]);
    const completing = run(python, [example("complete.py"), url], {
      env: { ...process.env, ...env, PYTHONUTF8: "1", TOWLINE_TOKEN: token },
    });
    completing.child.stdin?.end("😀 towline tow");
    expect((await completing).stdout).toBe("😀 towline towline\n");
  });
});
