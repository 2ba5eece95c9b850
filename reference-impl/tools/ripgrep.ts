import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { CappedText } from "./capped-text.js";
import { entryAt, locate } from "./paths.js";
import { checkRegular } from "./text-file.js";

const TIMEOUT_MS = 30_000;
/** Links are not followed, which is ripgrep's default, so the walk stays in the workspace. */
const FLAGS = [
  "--no-config",
  "--no-messages",
  "--hidden",
  "--glob=!.git",
  "--with-filename",
  "--null",
  "--path-separator=/",
];

export interface Scan {
  readonly root: string;
  readonly path: string;
  readonly flags: readonly string[];
  /** Ripgrep is stopped once it has printed this much. */
  readonly maxLength: number;
  readonly signal: AbortSignal;
}

export interface Findings {
  /** What ripgrep printed after each file's path. The order of the files is arbitrary. */
  readonly rows: { readonly path: string; readonly text: string }[];
  /** Why there may be more. */
  readonly stopped: string | undefined;
}

function inRepository(folder: string): boolean {
  return existsSync(join(folder, ".git")) || (dirname(folder) !== folder && inRepository(dirname(folder)));
}

/** Whether a `.gitignore` above the folder excludes everything, as that of a repository of dotfiles does. */
function isShutOut(folder: string): boolean {
  const parent = dirname(folder);
  if (parent === folder || existsSync(join(folder, ".git"))) return false;
  const file = join(parent, ".gitignore");
  return (existsSync(file) && /^\*\*?$/m.test(readFileSync(file, "utf8"))) || isShutOut(parent);
}

function ignoreFlags(root: string): string[] {
  // Within a repository this flag would also apply the .gitignore files above it, which Git does not.
  if (!isShutOut(root)) return inRepository(root) ? [] : ["--no-require-git"];
  // The root is itself a parent when the scan starts below it.
  const own = [".gitignore", ".ignore"].filter((name) => existsSync(join(root, name)));
  return ["--no-require-git", "--no-ignore-parent", ...own.map((name) => `--ignore-file=${name}`)];
}

/** Lines of any other shape are notices about binary files, or belong to a name with a line break in it. */
function rowsOf(output: string): Findings["rows"] {
  const rows = output.matchAll(/(?<=^|\n)\.\/([^\0\n]*)\0([^\n]*?)\r?\n/g);
  return Array.from(rows, ([, path = "", text = ""]) => ({ path, text }));
}

/** Runs ripgrep, whose regular expressions take linear time, in a process of its own. */
export async function scan({ root, path, flags, maxLength, signal }: Scan): Promise<Findings> {
  const place = await locate(root, path);
  const stats = await entryAt(place.absolute);
  if (!stats) throw new Error(`${place.path} does not exist`);
  if (!stats.isDirectory()) checkRegular(place, stats);
  const { rgPath } = await import("@vscode/ripgrep");
  const child = spawn(rgPath, [...FLAGS, ...ignoreFlags(root), ...flags, "--", `./${place.path}`], {
    cwd: root,
    signal,
    timeout: TIMEOUT_MS,
    stdio: ["ignore", "pipe", "pipe"],
    windowsHide: true,
  });
  let output = "";
  const complaint = new CappedText();
  child.stderr.setEncoding("utf8").on("data", (text: string) => complaint.add(text));
  child.stdout.setEncoding("utf8").on("data", (text: string) => {
    if (output.length > maxLength) child.kill();
    else output += text;
  });
  const [status] = await once(child, "close");
  // Status 2 without a message means that some file could not be opened.
  if (status === 2 && output === "" && complaint.length > 0)
    throw new Error(String(complaint).replace(/^rg: /, "").trim());
  // Only a file that was asked for by name gets this notice in place of its lines.
  if (stats.isFile() && /^[^\n]*binary file matches \(found "\\0"[^\n]*\n$/.test(output))
    throw new Error(`${place.path} is a binary file`);
  const late = status === null ? `stopped after ${TIMEOUT_MS / 1000} s` : undefined;
  return { rows: rowsOf(output), stopped: output.length > maxLength ? "there are more" : late };
}
