import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { constants } from "node:os";
import { TowlineError } from "../session/errors.js";

/** How long a command has to end by itself once it has been asked to. */
const GRACE_MS = 1000;

export interface CommandOptions {
  /** With these, the command is a program's name, and no shell reads it or them. */
  readonly args?: readonly string[] | undefined;
  readonly cwd?: string | undefined;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Ends the command, and all that it started. */
  readonly signal: AbortSignal;
}

export interface RunningCommand {
  readonly child: ChildProcessWithoutNullStreams;
  /**
   * Its exit status, as a shell gives it, once it has exited and its output has been read to the end. Rejects if it
   * could not start.
   */
  readonly status: Promise<number>;
}

/** Runs a shell command in a process group of its own. Nothing in that group outlives the command. */
export function runCommand(command: string, { args, cwd, env, signal }: CommandOptions): RunningCommand {
  signal.throwIfAborted();
  const windows = process.platform === "win32";
  const child = spawn(command, args ?? [], { shell: !args, cwd, env, detached: !windows, windowsHide: true });
  // With no file descriptor left, Node makes no streams, and raises an error that would end this process.
  if (!child.stdin) {
    child.on("error", () => {});
    throw new TowlineError("resource_exhausted", "the command cannot start: too many files are open");
  }
  let timer: NodeJS.Timeout | undefined;
  const kill = (name: NodeJS.Signals): void => {
    if (child.pid === undefined) return;
    try {
      if (windows) spawn("taskkill", ["/pid", String(child.pid), "/t", "/f"]).on("error", () => {});
      else process.kill(-child.pid, name);
    } catch {
      // The group is already gone.
    }
  };
  const abandon = (): void => {
    kill("SIGKILL");
    // A process that left the group may still hold these open.
    child.stdout.destroy();
    child.stderr.destroy();
  };
  const stop = (): void => {
    kill("SIGTERM");
    timer = setTimeout(abandon, GRACE_MS);
  };
  signal.addEventListener("abort", stop, { once: true });
  // A command is free to exit without reading its input.
  child.stdin.on("error", () => {});
  const status = new Promise<number>((resolve, reject) => {
    child.on("error", reject);
    child.on("close", (code, name) => resolve(code ?? 128 + (name ? constants.signals[name] : 0)));
  }).finally(() => {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    if (!windows) kill("SIGKILL");
  });
  return { child, status };
}
