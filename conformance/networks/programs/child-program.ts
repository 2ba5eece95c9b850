import { spawn } from "node:child_process";
import { once } from "node:events";
import { accessSync, constants, statSync } from "node:fs";
import { chmod, mkdtemp, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { LOOPBACK, type Site } from "../pieces/site.js";

export const START_TIMEOUT_MS = 60_000;
const OUTPUT_KEPT_CHARS = 4000;

/**
 * Stands between this process and the program. Its stdin closes however this process ends, SIGKILL
 * included, and it then stops the program and removes its folder. No signal handler is needed in the host.
 */
const GUARD = `
const [folder, command, ...args] = process.argv.slice(1);
const child = require("node:child_process").spawn(command, args, { stdio: ["ignore", 1, 2] });
const stop = () => {
  child.kill("SIGTERM");
  setTimeout(() => child.kill("SIGKILL"), 5000);
};
process.stdin.on("close", stop).resume();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);
child.on("error", (error) => console.error(error.message));
child.on("close", () => {
  require("node:fs").rmSync(folder, { recursive: true, force: true });
  process.exit();
});
`;

export interface ProgramOptions {
  readonly command: string;
  /** The files that it needs, by name, and its arguments, given the temporary folder that holds those files. */
  setUp(folder: string): { readonly files: Record<string, string>; readonly args: readonly string[] };
  readonly env?: Record<string, string>;
  /** Opens the folder to other users, for a server that gives up root before it reads its files. */
  readonly dropsPrivileges?: boolean;
  /** Matches its output once it takes connections. */
  readonly ready: RegExp;
}

/** Looks in `folders`, by default those of PATH. */
export function findProgram(name: string, folders = pathFolders()): string | undefined {
  const file = process.platform === "win32" ? `${name}.exe` : name;
  return folders.map((folder) => join(folder, file)).find(isExecutable);
}

/** Like `findProgram`, but also looks where packages put servers, which a user's PATH often omits. */
export function findServer(name: string): string | undefined {
  return findProgram(name, [...pathFolders(), "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"]);
}

/** A loopback port that is free now, for a program that cannot pick its own. Rejects if `wanted` is taken. */
export async function freePort(wanted = 0): Promise<number> {
  const server = createServer().listen(wanted, LOOPBACK);
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

function pathFolders(): string[] {
  return (process.env.PATH ?? "").split(delimiter).filter(Boolean);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

/** Runs a program until the site closes. Resolves to the match of `ready`, or rejects with its output. */
export async function startProgram(site: Site, options: ProgramOptions): Promise<RegExpExecArray> {
  const folder = await mkdtemp(join(tmpdir(), "towline-lab-"));
  if (options.dropsPrivileges) {
    await chmod(folder, 0o755);
  }
  const { files, args } = options.setUp(folder);
  await Promise.all(Object.entries(files).map(([name, text]) => writeFile(join(folder, name), text)));

  const guard = spawn(process.execPath, ["-e", GUARD, "--", folder, options.command, ...args], {
    // Flags meant for this process, such as --inspect, must not reach the guard.
    env: { ...process.env, ...options.env, NODE_OPTIONS: "" },
  });
  const exited = new Promise((resolve) => guard.once("close", resolve));
  site.defer(() => {
    guard.stdin.destroy();
    return exited;
  });

  return new Promise((resolve, reject) => {
    let output = "";
    const fail = (what: string) => {
      clearTimeout(timer);
      reject(new Error(`${options.command} ${what}:\n${output.trim()}`));
    };
    const timer = setTimeout(
      () => fail(`was not ready after ${START_TIMEOUT_MS / 1000} s`),
      START_TIMEOUT_MS,
    );
    guard.once("error", (error) => fail(`could not be started (${error.message})`));
    void exited.then(() => fail("exited before it was ready"));
    for (const stream of [guard.stdout, guard.stderr]) {
      stream.setEncoding("utf8").on("data", (text: string) => {
        const match = options.ready.exec(output + text);
        output = (output + text).slice(-OUTPUT_KEPT_CHARS);
        if (match) {
          clearTimeout(timer);
          resolve(match);
        }
      });
    }
  });
}
