import { DiffKind, type Diff as DiffMessage } from "../../../gen/towline/v1/diffs_pb.js";
import { utf8Length } from "../../session/batch.js";
import { TowlineError } from "../../session/errors.js";

export const DIFF_KINDS = {
  create: DiffKind.CREATE,
  modify: DiffKind.MODIFY,
  delete: DiffKind.DELETE,
  rename: DiffKind.RENAME,
} as const;

/** One change that has been applied to one file. */
export interface Diff {
  readonly kind: keyof typeof DIFF_KINDS;
  /** Within the workspace, with `/` between its parts. For a rename, the new path. */
  readonly path: string;
  /** For a rename, the old path. */
  readonly oldPath?: string | undefined;
  /** The hunks of a unified diff from the old text to the new, starting at the first `@@`. */
  readonly hunks: string;
  readonly executable?: boolean | undefined;
}

export interface IdentifiedDiff extends Diff {
  readonly id: string;
}

function invalid(reason: string): TowlineError {
  return new TowlineError("invalid_argument", reason);
}

export function checkWorkspace(workspace: string): void {
  if (workspace === "" || utf8Length(workspace) > 1024)
    throw invalid("a workspace's name has 1 to 1,024 bytes");
}

function checkPath(path: string): void {
  if (utf8Length(path) > 4096 || /\0|(^|\/)\.{0,2}(\/|$)/.test(path)) {
    throw invalid(`${JSON.stringify(path.slice(0, 200))} is not a path within the workspace`);
  }
}

/** Makes sure that every line belongs to a hunk, so that none can pass for the start of another patch (DIF-8). */
function checkHunks(hunks: string): void {
  const lines = hunks.split("\n");
  let sound = lines.pop() === "";
  let oldLeft = 0;
  let newLeft = 0;
  for (const line of lines) {
    const mark = line[0];
    const header = mark === "@" && /^@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@/.exec(line);
    if (header) {
      sound &&= oldLeft === 0 && newLeft === 0;
      oldLeft = Number(header[1] ?? 1);
      newLeft = Number(header[2] ?? 1);
    }
    if (mark === " " || mark === "-") oldLeft--;
    if (mark === " " || mark === "+") newLeft--;
    sound &&= (header || " +-\\".includes(mark ?? "@")) && oldLeft >= 0 && newLeft >= 0;
  }
  if (!sound || oldLeft !== 0 || newLeft !== 0)
    throw invalid("a diff's hunks are not those of a unified diff");
}

/** Throws `invalid_argument` for a diff that breaks DIF-7 or DIF-8. */
export function checkDiff({ id, kind, path, oldPath, hunks }: IdentifiedDiff): void {
  if (id === "" || utf8Length(id) > 128) throw invalid("a diff's id has 1 to 128 bytes");
  if (!Object.hasOwn(DIFF_KINDS, kind)) throw invalid("a diff has no kind");
  checkPath(path);
  if (kind === "rename") checkPath(oldPath ?? "");
  checkHunks(hunks);
}

export function fromMessage({
  id,
  kind: number,
  path,
  oldPath,
  hunks,
  executable,
}: DiffMessage): IdentifiedDiff {
  const kind = (Object.keys(DIFF_KINDS) as Diff["kind"][]).find((name) => DIFF_KINDS[name] === number);
  if (!kind) throw invalid("a diff has no kind");
  const diff = { id, kind, path, oldPath: kind === "rename" ? oldPath : undefined, hunks, executable };
  checkDiff(diff);
  return diff;
}
