import type { Diff } from "../../reference-impl/exchanges/diffs/diff.js";

const NEEDS_QUOTES = /[\s"\\\p{C}]/u;

/** A path as Git writes it: in quotes, with C's escapes, if anything in it could be misread. */
export function gitName(path: string): string {
  if (!NEEDS_QUOTES.test(path)) return path;
  const octal = (character: string): string =>
    [...Buffer.from(character)].map((byte) => `\\${byte.toString(8).padStart(3, "0")}`).join("");
  return `"${path.replace(/["\\]/g, "\\$&").replace(/[^\S ]|\p{C}/gu, octal)}"`;
}

function mode(executable: boolean): string {
  return executable ? "100755" : "100644";
}

/**
 * One diff as a patch for `git apply`, or nothing if it changes nothing. `wasExecutable` is the file's mode before, if
 * an earlier diff tells it.
 */
export function patchOf(
  { kind, path, oldPath, hunks, executable = false }: Diff,
  wasExecutable?: boolean,
): string {
  const source = kind === "rename" ? (oldPath ?? path) : path;
  const [a, b] = [gitName(`a/${source}`), gitName(`b/${path}`)];
  const header: string[] = [];
  if (kind === "create") header.push(`new file mode ${mode(executable)}`);
  else if (kind === "delete") header.push(`deleted file mode ${mode(wasExecutable ?? executable)}`);
  // If neither the name nor the text has changed, the mode must have.
  else if ((wasExecutable ?? (source === path && hunks === "" ? !executable : executable)) !== executable)
    header.push(`old mode ${mode(!executable)}`, `new mode ${mode(executable)}`);
  if (source !== path) header.push(`rename from ${gitName(source)}`, `rename to ${gitName(path)}`);
  if (hunks !== "")
    header.push(`--- ${kind === "create" ? "/dev/null" : a}`, `+++ ${kind === "delete" ? "/dev/null" : b}`);
  return header.length === 0 ? "" : `diff --git ${a} ${b}\n${header.join("\n")}\n${hunks}`;
}

/** Writes the patches of a log's diffs, which have to come in order, since a change of mode shows only between two. */
export function patchWriter(): (diff: Diff) => string {
  const modes = new Map<string, boolean>();
  return (diff) => {
    const source = diff.oldPath ?? diff.path;
    const patch = patchOf(diff, modes.get(source));
    modes.delete(source);
    if (diff.kind !== "delete") modes.set(diff.path, diff.executable ?? false);
    return patch;
  };
}
