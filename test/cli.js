import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const MAIN = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));

/** Starts the built command line, and ends it with the test. `done` gives its status and output. */
export function towline(args, { env = {}, input, cwd } = {}) {
  const child = spawn(process.execPath, [MAIN, ...args], {
    cwd,
    env: { ...process.env, TOWLINE_TOKEN: "", ...env },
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
