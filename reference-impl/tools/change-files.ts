import type { Stats } from "node:fs";
import { mkdir, rename, unlink } from "node:fs/promises";
import { dirname } from "node:path";
import type * as z from "zod";
import type { Diff } from "../exchanges/diffs/diff.js";
import { defineTool, pathArgument, textArgument, type WorkspaceTool } from "./define-tool.js";
import { hunksBetween } from "./hunks.js";
import { MAX_CHANGE_BYTES } from "./limits.js";
import { entryAt, locate, locateEntry, type Place } from "./paths.js";
import { changedSinceRead, type Readings } from "./readings.js";
import { replaceOnce, replaceWhole } from "./replace.js";
import {
  checkRegular,
  checkSize,
  readExisting,
  readText,
  type TextFile,
  writeAtomically,
} from "./text-file.js";
import type { Workspace } from "./workspace.js";

/** A change that has been worked out and not yet made. */
interface Plan {
  readonly diff: Diff;
  /** Either makes the change or throws: nothing that can fail comes after the step that makes it. */
  apply(signal: AbortSignal): Promise<void>;
}

/** `readings` is missing in a preview, which belongs to no task. */
type Planner<Input> = (root: string, input: Input, readings?: Readings) => Promise<Plan>;

interface Rewrite {
  readonly place: Place;
  readonly before: TextFile | undefined;
  readonly text: string;
  /** Whether the agent knows all of the new text. */
  readonly known: boolean;
}

function isExecutable(stats: Stats | undefined): boolean {
  return ((stats?.mode ?? 0) & 0o100) !== 0;
}

function planRewrite({ place, before, text, known }: Rewrite, readings: Readings | undefined): Plan {
  checkSize(place, Buffer.byteLength(text), MAX_CHANGE_BYTES);
  const hunks = hunksBetween(before?.text ?? "", text);
  return {
    diff: {
      kind: before ? "modify" : "create",
      path: place.path,
      hunks,
      executable: isExecutable(before?.stats),
    },
    async apply(signal) {
      await writeAtomically(place, text, before?.stats, async () => {
        if ((await readText(place, MAX_CHANGE_BYTES))?.text !== before?.text)
          throw changedSinceRead(place.path);
        signal.throwIfAborted();
      });
      readings?.saw(place, text, 0, known ? text.length : 0);
    },
  };
}

const planWrite: Planner<{ path: string; content: string }> = async (root, { path, content }, readings) => {
  const place = await locate(root, path);
  if (path.endsWith("/"))
    throw new Error(`${path} names a directory: write a file in it, and it will be made`);
  const before = await readText(place, MAX_CHANGE_BYTES);
  if (before && readings?.check(place, before.text) === false)
    throw new Error(
      `only part of ${place.path} has been read: read the rest before replacing it, or use edit_file`,
    );
  const text = before ? replaceWhole(before.text, content) : content;
  return planRewrite({ place, before, text, known: true }, readings);
};

const planEdit: Planner<{ path: string; old_text: string; new_text: string }> = async (
  root,
  input,
  readings,
) => {
  const place = await locate(root, input.path);
  const before = await readExisting(place, MAX_CHANGE_BYTES);
  const known = readings?.check(place, before.text) ?? false;
  const text = replaceOnce(place.path, before.text, input.old_text, input.new_text);
  return planRewrite({ place, before, text, known }, readings);
};

const planDelete: Planner<{ path: string }> = async (root, { path }, readings) => {
  const place = await locateEntry(root, path);
  const { text, stats } = await readExisting(place, MAX_CHANGE_BYTES);
  readings?.check(place, text);
  return {
    diff: {
      kind: "delete",
      path: place.path,
      hunks: hunksBetween(text, ""),
      executable: isExecutable(stats),
    },
    async apply() {
      await unlink(place.absolute);
      readings?.left(place);
    },
  };
};

const planMove: Planner<{ path: string; new_path: string }> = async (root, { path, new_path }, readings) => {
  const from = await locateEntry(root, path);
  const to = await locateEntry(root, new_path);
  const stats = await entryAt(from.absolute);
  if (!stats) throw new Error(`${from.path} does not exist`);
  checkRegular(from, stats);
  if (new_path.endsWith("/"))
    throw new Error(`${new_path} names a directory: give the file's whole new path`);
  if (await entryAt(to.absolute)) throw new Error(`${to.path || "."} already exists`);
  return {
    diff: { kind: "rename", path: to.path, oldPath: from.path, hunks: "", executable: isExecutable(stats) },
    async apply() {
      await mkdir(dirname(to.absolute), { recursive: true });
      await rename(from.absolute, to.absolute);
      readings?.left(from, to);
    },
  };
};

const DONE = { create: "created", modify: "changed", delete: "deleted", rename: "moved to" } as const;

function changeTool<Shape extends z.ZodRawShape>(
  workspace: Workspace,
  offer: { readonly name: string; readonly description: string; readonly input: Shape },
  planner: Planner<z.infer<z.ZodObject<Shape>>>,
): WorkspaceTool {
  return defineTool({
    ...offer,
    needsApproval: true,
    preview: (input) => workspace.inTurn(async () => (await planner(workspace.root, input)).diff),
    run: (input, { task, signal }) =>
      workspace.inTurn(async () => {
        const { diff, apply } = await planner(workspace.root, input, workspace.readings(task));
        if (diff.kind === "modify" && diff.hunks === "")
          return `nothing changed: ${diff.path} already has this text, except that it keeps its own line endings and any byte order mark`;
        signal.throwIfAborted();
        await apply(signal);
        workspace.applied(diff);
        return `${DONE[diff.kind]} ${diff.path}`;
      }, signal),
  });
}

const WRITE = {
  name: "write_file",
  description: "Create a text file and its directories, or replace all of a file that you have read.",
  input: { path: pathArgument, content: textArgument("The whole text of the file") },
};

const EDIT = {
  name: "edit_file",
  description: "Replace one piece of text in a file that you have read.",
  input: {
    path: pathArgument,
    old_text: textArgument("The exact text to replace. It must occur once in the file").min(1),
    new_text: textArgument("The text to put in its place"),
  },
};

const DELETE = {
  name: "delete_file",
  description: "Delete a text file that you have read.",
  input: { path: pathArgument },
};

const MOVE = {
  name: "move_file",
  description: "Move or rename a file. Nothing may be at the new path yet.",
  input: {
    path: pathArgument,
    new_path: textArgument("The file's new path, relative to the workspace root"),
  },
};

export function changeTools(workspace: Workspace): WorkspaceTool[] {
  return [
    changeTool(workspace, WRITE, planWrite),
    changeTool(workspace, EDIT, planEdit),
    changeTool(workspace, DELETE, planDelete),
    changeTool(workspace, MOVE, planMove),
  ];
}
