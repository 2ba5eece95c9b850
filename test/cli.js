import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** An empty folder that is removed after the test. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), "towline-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Starts the built command line, and ends it with the test. `done` gives its status and output. */
export function towline(args, { env = {}, input, cwd } = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], {
    cwd,
    // No test may touch the real home folder, or send the real key.
    env: { ...process.env, TOWLINE_TOKEN: "", TOWLINE_DATA: scratchFolder(), OPENAI_API_KEY: "", ...env },
  });
  const output = { stdout: [], stderr: [] };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (bytes) => output[name].push(bytes));
  child.stdin.on("error", () => {});
  if (input !== undefined) child.stdin.end(input);
  const text = (name) => Buffer.concat(output[name]).toString();
  const done = once(child, "close").then(([status]) => {
    return { status, bytes: Buffer.concat(output.stdout), stdout: text("stdout"), stderr: text("stderr") };
  });
  onTestFinished(async () => {
    child.kill();
    await done;
  });
  return { child, done, text };
}

/** Starts `towline serve` on a free port, and resolves once it listens. */
export async function serve(args = [], options = { env: { TOWLINE_TOKEN: "secret-token" } }) {
  const server = towline(["serve", "--port", "0", ...args], options);
  const failed = server.done.then(({ stderr }) => Promise.reject(new Error(stderr)));
  const [line] = await Promise.race([once(createInterface(server.child.stdout), "line"), failed]);
  return { ...server, url: /^listening on (\S+)$/.exec(line)[1], token: options.env.TOWLINE_TOKEN };
}
