import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { needing } from "./redis.js";

const MAIN = fileURLToPath(new URL("../dist/bench/load/main.js", import.meta.url));

/** The short version of a load run, which judges itself. */
function shortRun(name, size) {
  test(`load run: ${name}, of size ${size}`, { timeout: 300_000 }, async () => {
    const { stdout, stderr } = await new Promise((resolve) => {
      const args = [MAIN, name, "--size", String(size)];
      execFile(process.execPath, args, (_error, out, err) => resolve({ stdout: out, stderr: err }));
    });
    expect(JSON.parse(stdout || "{}"), stderr).toMatchObject({ ok: true, violations: [] });
  });
}

shortRun("fuzz", 30_000);
shortRun("sessions", 300);
shortRun("hostile-clients", 40);
shortRun("hostile-server", 40);

needing(["redis-server", "nginx"], () => {
  shortRun("conformance", 3);
  shortRun("rolling-restart", 6);
  shortRun("redis-restart", 6);
  shortRun("killed-node", 12);
  shortRun("soak", 5);
});
