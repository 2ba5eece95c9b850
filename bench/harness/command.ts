import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { STEP_LIMIT_MS } from "./child.js";
import type { Stage } from "./stage.js";
import { now } from "./streams.js";

const MAIN = fileURLToPath(new URL("../../cli/main.js", import.meta.url));
const PEAK_MEMORY = new URL("./peak-memory.js", import.meta.url).href;

/** Starts a program. `done` gives its time and, for Node, its peak memory. It rejects unless the status is 0. */
export function startProgram(stage: Stage, program: string, args: string[]) {
  const start = now();
  const child = spawn(program, args, {
    cwd: stage.settings.scratch,
    env: { ...stage.env, TOWLINE_TOKEN: "benchmark" },
    stdio: ["pipe", "pipe", "pipe", "pipe"],
    timeout: STEP_LIMIT_MS,
  });
  // A program that leaves its input unread is judged by its status and output.
  child.stdin.on("error", () => {});
  const ending = [once(child, "close"), text(child.stderr), text(child.stdio[3] as Readable)] as const;
  const done = Promise.all(ending).then(([[status, signal], errors, peak]) => {
    if (status !== 0)
      throw new Error(`the command ended with ${status ?? signal}: ${errors.trim().slice(-300)}`);
    return { time: now() - start, ...(peak !== "" && { memory: Number(peak) / 1024 }) };
  });
  const ended = done.catch(() => {});
  stage.defer(() => {
    child.kill();
    return ended;
  });
  return { child, done };
}

export function startNode(stage: Stage, role: string, args: string[]) {
  return startProgram(stage, process.execPath, [...stage.nodeFlags(role), "--import", PEAK_MEMORY, ...args]);
}

export function startTowline(stage: Stage, args: [string, ...string[]]) {
  return startNode(stage, args[0], [MAIN, ...args]);
}

/** Waits for a program that reads nothing, and has `check` judge what it printed. */
export async function finish(
  { child, done }: ReturnType<typeof startProgram>,
  check: (output: string) => void,
) {
  child.stdin.end();
  const [output, cost] = await Promise.all([text(child.stdout), done]);
  check(output);
  return cost;
}

/** Starts `towline serve`. `stop` resolves to its peak memory. */
export async function startServer(stage: Stage, args: string[] = []) {
  const { tls, scratch } = stage.settings;
  const secure = tls ? ["--tls-cert", tls.certFile, "--tls-key", tls.keyFile] : [];
  const usual = ["--demo", "--port", "0", "--data", join(scratch, "data")];
  const { child, done } = startTowline(stage, ["serve", ...usual, ...secure, ...args]);
  const failed = done.then(() => Promise.reject(new Error("towline serve ended before it listened")));
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), failed]);
  const stop = async (): Promise<number> => {
    child.kill();
    return (await done).memory as number;
  };
  return { url: String(line).replace("listening on ", ""), stop };
}
