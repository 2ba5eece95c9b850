import { defineTool, textArgument, type WorkspaceTool } from "./define-tool.js";
import { MAX_ANSWER } from "./limits.js";
import { scan } from "./ripgrep.js";

/** A count that stops at the first line names every text file, empty ones too, and leaves out binary ones. */
const LIST_FLAGS = ["--count", "--include-zero", "--max-count=1", "--regexp="];
const SEARCH_FLAGS = ["--line-number", "--crlf", "--max-columns=400", "--max-columns-preview"];
/** How many characters of paths a listing chooses from. */
const MAX_LISTING = 16 * 2 ** 20;

const scope = textArgument(
  "A directory or file, relative to the workspace root. By default, all of it",
).optional();

/** As many of the first lines as fit in an answer. */
function fitting(lines: readonly string[]): string[] {
  let length = 0;
  return lines.filter((line) => {
    length += line.length + 1;
    return length <= MAX_ANSWER;
  });
}

function answer(shown: readonly string[], noun: string, missing: string | undefined): string {
  const note = missing ? [`[truncated at ${shown.length} ${noun}: ${missing}. Narrow the request]`] : [];
  return [...shown, ...note].join("\n") || `no ${noun}`;
}

function compare(a: string, b: string): number {
  return a < b ? -1 : Number(a > b);
}

export function listFilesTool(root: string): WorkspaceTool {
  return defineTool({
    name: "list_files",
    description: "List the text files under a directory, at any depth, without those that Git ignores.",
    needsApproval: false,
    input: { path: scope },
    async run({ path = "." }, { signal }) {
      const { rows, stopped } = await scan({ root, path, flags: LIST_FLAGS, maxLength: MAX_LISTING, signal });
      // The top of a large tree says more about it than all of its first directory does.
      const byDepth = rows
        .map((row) => ({ path: row.path, depth: row.path.split("/").length }))
        .sort((a, b) => a.depth - b.depth || compare(a.path, b.path));
      const shown = fitting(byDepth.map((row) => row.path)).sort();
      const left = rows.length - shown.length;
      return answer(
        shown,
        "files",
        stopped ?? (left > 0 ? `${left} deeper or later ones are left out` : undefined),
      );
    },
  });
}

export function searchTool(root: string): WorkspaceTool {
  return defineTool({
    name: "search",
    description:
      "Find the lines that match a regular expression, as path:line:text, in the files that list_files gives.",
    needsApproval: false,
    input: {
      pattern: textArgument("A regular expression in ripgrep's syntax. Start it with (?i) to ignore case")
        .min(1)
        .max(10_000),
      path: scope,
    },
    async run({ pattern, path = "." }, { signal }) {
      const flags = [...SEARCH_FLAGS, `--regexp=${pattern}`];
      const { rows, stopped } = await scan({ root, path, flags, maxLength: MAX_ANSWER, signal });
      const lines = rows.sort((a, b) => compare(a.path, b.path)).map((row) => `${row.path}:${row.text}`);
      return answer(fitting(lines), "matches", stopped);
    },
  });
}
