import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";

const SCRIPT = `
  import { openSync } from "node:fs";
  import { runCommand } from "./dist/reference-impl/runtime/process.js";
  const { stdout } = process;
  try {
    for (;;) openSync("package.json");
  } catch {}
  try {
    runCommand("true", { env: {}, signal: new AbortController().signal });
  } catch (error) {
    stdout.write(error.code ?? error.message);
  }
`;

test("with no file descriptor left, a command is refused and the process lives", async () => {
  const shell = ["-c", 'ulimit -n 64 && exec "$0" --input-type=module -e "$1"', process.execPath, SCRIPT];
  expect((await promisify(execFile)("sh", shell)).stdout).toBe("resource_exhausted");
});
