import * as z from "zod";
import { splitsPair } from "../exchanges/document/surrogates.js";
import { defineTool, pathArgument, type WorkspaceTool } from "./define-tool.js";
import { MAX_ANSWER, MAX_READ_BYTES } from "./limits.js";
import { locate } from "./paths.js";
import { readExisting } from "./text-file.js";
import type { Workspace } from "./workspace.js";

interface Excerpt {
  readonly start: number;
  readonly end: number;
  /** Says what is missing of the lines that were asked for. */
  readonly note: string;
}

function excerpt(path: string, text: string, first: number, last: number): Excerpt {
  if (last < first) throw new Error("end_line is before start_line");
  const lineEnd = (offset: number): number => text.indexOf("\n", offset) + 1 || text.length;
  let start = 0;
  let line = 1;
  for (; line < first; line++) {
    start = lineEnd(start);
    if (start === text.length) throw new Error(`${path} ends at line ${line}`);
  }
  let end = start;
  for (; line <= last && end < text.length; line++) {
    const next = lineEnd(end);
    if (next - start <= MAX_ANSWER) end = next;
    else if (end > start) return { start, end, note: `[truncated: read on with start_line ${line}]` };
    else {
      end = start + MAX_ANSWER - Number(splitsPair(text, start + MAX_ANSWER));
      return { start, end, note: `\n[truncated: line ${line} has ${next - end} more characters]` };
    }
  }
  return { start, end, note: "" };
}

export function readFileTool(workspace: Workspace): WorkspaceTool {
  return defineTool({
    name: "read_file",
    description:
      "Read a text file, or a range of its lines. Read a file before you edit, overwrite or delete it.",
    needsApproval: false,
    input: {
      path: pathArgument,
      start_line: z.int32().min(1).optional().describe("First line to read, counted from 1"),
      end_line: z.int32().min(1).optional().describe("Last line to read"),
    },
    run: ({ path, start_line = 1, end_line = Infinity }, { task, signal }) =>
      workspace.inTurn(async () => {
        const place = await locate(workspace.root, path);
        const { text } = await readExisting(place, MAX_READ_BYTES);
        const { start, end, note } = excerpt(place.path, text, start_line, end_line);
        // The answer to a cancelled call never reaches the agent.
        signal.throwIfAborted();
        workspace.readings(task).saw(place, text, start, end);
        return text.slice(start, end) + note;
      }, signal),
  });
}
