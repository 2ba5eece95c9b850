import type { Diff } from "../../reference-impl/exchanges/diffs/diff.js";
import type { LoggedDiff } from "../../reference-impl/exchanges/diffs/log.js";
import { NetHunks } from "./net-hunks.js";
import { gitName, patchOf, patchWriter } from "./patch.js";

/** The diffs of one file, followed through its renames. */
type Lineage = [LoggedDiff, ...LoggedDiff[]];

function pathsOf({ path, oldPath }: Diff): string[] {
  return oldPath === undefined ? [path] : [oldPath, path];
}

/**
 * Finds the paths that `git apply` cannot replay step by step. Within one run it does every removal before any write,
 * and renames what is on the disk, so a rename or a delete is right only as the sole change to its paths.
 */
async function survey(diffs: AsyncIterable<LoggedDiff>): Promise<{ tangled: Set<string>; last: number }> {
  const uses = new Map<string, number>();
  const moved = new Set<string>();
  let last = 0;
  for await (const diff of diffs) {
    for (const path of pathsOf(diff)) {
      uses.set(path, (uses.get(path) ?? 0) + 1);
      if (diff.kind === "rename" || diff.kind === "delete") moved.add(path);
    }
    last = diff.version;
  }
  return { tangled: new Set([...moved].filter((path) => uses.get(path) !== 1)), last };
}

function lineagesOf(diffs: readonly LoggedDiff[]): Lineage[] {
  const lineages: Lineage[] = [];
  const byPath = new Map<string, Lineage>();
  for (const diff of diffs) {
    const source = diff.oldPath ?? diff.path;
    let lineage = diff.kind === "create" ? undefined : byPath.get(source);
    if (lineage) lineage.push(diff);
    else {
      lineage = [diff];
      lineages.push(lineage);
    }
    byPath.delete(source);
    if (diff.kind !== "delete") byPath.set(diff.path, lineage);
  }
  return lineages;
}

/** One patch for all that happened to a file, or nothing if its diffs do not follow from each other. */
function netPatch(lineage: Lineage): string | undefined {
  const [first] = lineage;
  const last = lineage.at(-1) ?? first;
  if (first.kind === "create" && last.kind === "delete") return "";
  const net = new NetHunks();
  if (!lineage.every(({ hunks }) => net.add(hunks))) return undefined;
  const oldPath = first.oldPath ?? first.path;
  const diff = { path: last.path, hunks: net.toString(), executable: last.executable };
  if (first.kind === "create") return patchOf({ ...diff, kind: "create" });
  const wasExecutable = (first.kind === "modify" && first.hunks === "") !== (first.executable ?? false);
  if (last.kind === "delete") return patchOf({ ...diff, kind: "delete", path: oldPath }, wasExecutable);
  return patchOf({ ...diff, kind: "rename", oldPath }, wasExecutable);
}

function* netPatches(diffs: readonly LoggedDiff[], warn: (message: string) => void): Generator<string> {
  // A path has to be given up before another file takes it.
  const turn = (lineage: Lineage): number =>
    lineage.at(-1)?.kind === "delete" ? 0 : lineage[0].kind === "create" ? 2 : 1;
  for (const lineage of lineagesOf(diffs).sort((a, b) => turn(a) - turn(b))) {
    const versions = lineage.map(({ version }) => version).join(", ");
    const patch = netPatch(lineage);
    if (patch) yield `# the sum of version${lineage.length > 1 ? "s" : ""} ${versions}\n${patch}`;
    if (patch !== undefined) continue;
    warn(
      `${gitName(lineage[0].path)} was also changed outside the log, so versions ${versions} cannot be replayed`,
    );
    yield `# versions ${versions} do not follow from each other\n${lineage.map(patchWriter()).join("")}`;
  }
}

/**
 * A log as text that one run of `git apply` replays. Diffs that Git would get wrong are shown as comments, and their
 * sum follows at the end. `read` is called twice, so that only those diffs are ever held in memory.
 */
export async function* history(
  read: () => AsyncIterable<LoggedDiff>,
  warn: (message: string) => void,
): AsyncGenerator<string> {
  const { tangled, last } = await survey(read());
  const write = patchWriter();
  const held: LoggedDiff[] = [];
  for await (const diff of read()) {
    if (diff.version > last) break;
    const title = `# version ${diff.version}, ${diff.recordedAt.toISOString()}`;
    const patch = write(diff);
    if (pathsOf(diff).some((path) => tangled.has(path))) {
      held.push(diff);
      yield `${title}, applied as part of a sum below\n${patch.replace(/[^\n]*\n/g, "# $&")}`;
    } else {
      yield `${title}\n${patch}`;
    }
  }
  yield* netPatches(held, warn);
}
