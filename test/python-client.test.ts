import { execFile, spawnSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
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

/** Runs the suite on a copy of the client in which one piece of one file has been replaced. */
async function judgeChanged([file, before, after], checks) {
  const folder = scratchFolder();
  cpSync(example("."), folder, { recursive: true });
  const path = join(folder, "towline_client", `${file}.py`);
  const source = readFileSync(path, "utf8");
  expect(source).toContain(before);
  writeFileSync(path, source.replace(before, after));
  const flags = [
    "--network",
    "direct",
    "--effort",
    "0.1",
    ...checks.flatMap((id) => ["--only", id]),
    "--json",
  ];
  const adapter = [python, join(folder, "adapter.py")];
  return JSON.parse(
    (await towline(["conformance", "client", ...flags, "--", ...adapter], { env }).done).stdout,
  );
}

/** Slips that an implementer makes, each with the check and the rule that catch it. */
const SLIPS = [
  ["stale-at-end", "ANC-2", ["completion", " and self._document.admits(self._anchor):", ":"]],
  ["bad-ranges", "ANC-2", ["document", 'Edit(anchor.range.start, anchor.range.end, "")', 'Edit(0, 0, "")']],
  ["bad-edits", "ANC-6", ["text", "reversed(edits)", "sorted(edits, key=lambda e: e.start, reverse=True)"]],
  [
    "exact-credit",
    "CRD-1",
    ["session", "max(channel.send_limit, credit.limit_bytes)", "channel.send_limit + credit.limit_bytes"],
  ],
  [
    "exact-credit",
    "CRD-1",
    ["channel", "self._sent_weight >= self.send_limit", "self._sent_weight > self.send_limit"],
  ],
  ["each-limit", "LIM-1", ["session", "self._limits.window_bytes, ", ""]],
  ["each-limit", "LIM-1", ["session", "self._limits.max_batch_bytes, ", ""]],
  [
    "live-resync",
    "DOC-5",
    ["document", "# DOC-5\n", "# DOC-5\n            self._read = lambda: self._reported\n"],
  ],
];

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

  test.for(SLIPS)("with a slip, fails %s under %s (%#)", async ([id, rule, change]) => {
    expect((await judgeChanged(change, [id])).checks).toMatchObject([{ status: "fail", failure: { rule } }]);
  });

  test("fails the run if it has a legal excuse for dropping every result", async () => {
    const change = ["document", "self._read() != self._reported:", "True:"];
    const { verdict, error } = await judgeChanged(change, ["goodbye", "ordering"]);
    expect([verdict, error]).toEqual(["fail", expect.stringContaining("delivered none")]);
  });

  test("is warned, and no more, where it cannot decompress or sign in to a proxy", async () => {
    const flags = [
      "--network",
      "gzip",
      "--network",
      "proxy-basic",
      "--only",
      "unasked-compression",
      "--only",
      "proxies",
    ];
    const args = ["conformance", "client", ...flags, "--json", "--", python, example("adapter.py")];
    const { checks } = JSON.parse((await towline(args, { env }).done).stdout);
    expect(checks).toMatchObject(
      ["CAR-20", "CAR-21"].map((rule) => ({ status: "warning", failure: { rule } })),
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
