import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import type { PipeService } from "../exchanges/pipe/agent.js";
import { runCommand } from "../runtime/process.js";
import { TowlineError } from "../session/errors.js";

/** What programs need in order to run, on any system. The rest of our environment may hold secrets (PIP-8). */
const HARMLESS =
  /^(PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_[A-Z]+|TZ|TMPDIR|TE?MP|PATHEXT|COMSPEC|SYSTEM(ROOT|DRIVE)|WINDIR|USERPROFILE|(LOCAL)?APPDATA)$/i;

export interface CommandPipeOptions {
  readonly cwd?: string;
  /** Variables for the command, beside `PATH`, `HOME`, the locale and the like. It inherits no others. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** How many copies may run at once for one principal. The default is 64. */
  readonly maxProcesses?: number;
}

async function relay(output: Readable, write: (bytes: Uint8Array) => Promise<void>): Promise<void> {
  for await (const bytes of output) await write(bytes as Uint8Array);
}

/** A pipe service that runs a shell command afresh for each pipe. */
export function commandPipe(
  command: string,
  { cwd, env, maxProcesses = 64 }: CommandPipeOptions = {},
): PipeService<{ readonly principal: string }> {
  const running = new Map<string, number>();
  const count = (principal: string, change: number): void => {
    const next = (running.get(principal) ?? 0) + change;
    if (next > maxProcesses) {
      throw new TowlineError(
        "resource_exhausted",
        `this pipe is already open ${maxProcesses} times, which is its limit`,
      );
    }
    if (next === 0) running.delete(principal);
    else running.set(principal, next);
  };
  return async ({ input, write, writeError, signal }, { principal }) => {
    count(principal, 1);
    try {
      const inherited = Object.fromEntries(
        Object.entries(process.env).filter(([name]) => HARMLESS.test(name)),
      );
      const { child, status } = runCommand(command, { cwd, env: { ...inherited, ...env }, signal });
      // A command may close its input early, and the exit status then tells the whole story.
      pipeline(input, child.stdin).catch(() => {});
      await Promise.allSettled([relay(child.stdout, write), relay(child.stderr, writeError), status]);
      return await status;
    } finally {
      count(principal, -1);
    }
  };
}
