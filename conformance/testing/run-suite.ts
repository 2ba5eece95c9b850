import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Report } from "../reports/report.js";

export interface Finished {
  readonly status: number;
  readonly stdout: string;
  readonly stderr: string;
}

const ROOT = dirname(createRequire(import.meta.url).resolve("towline/package.json"));

export function inRepository(path: string): string {
  return join(ROOT, path);
}

/** The path of a compiled file. Subjects are child processes, so these tests need `npm run build` first. */
export function built(path: string): string {
  return join(ROOT, "dist", path);
}

export function runProgram(
  program: string,
  args: readonly string[],
  env: NodeJS.ProcessEnv = {},
): Promise<Finished> {
  return new Promise((resolve) => {
    execFile(program, args, { env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      resolve({ status: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
    );
  });
}

export function runCommand(args: readonly string[], env?: NodeJS.ProcessEnv): Promise<Finished> {
  return runProgram(process.execPath, [built("cli/main.js"), "conformance", ...args], env);
}

/** A temporary folder that lasts as long as `use`. */
export async function inFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "towline-test-"));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Runs `towline conformance` as a user would, and reads its JSON report. */
export function runSuite(
  args: readonly string[],
  env?: NodeJS.ProcessEnv,
): Promise<Finished & { report: Report }> {
  return inFolder(async (folder) => {
    const path = join(folder, "report.json");
    const finished = await runCommand(["--json", path, ...args], env);
    const json = existsSync(path) && readFileSync(path, "utf8");
    if (!json) {
      throw new Error(`the run ended with status ${finished.status} and no report: ${finished.stderr}`);
    }
    return { ...finished, report: JSON.parse(json) as Report };
  });
}
