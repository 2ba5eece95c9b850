import type { ToolContext } from "../exchanges/tool/tool.js";
import { runCommand } from "../runtime/process.js";
import { CappedText } from "./capped-text.js";
import { defineTool, textArgument, type WorkspaceTool } from "./define-tool.js";
import { commandEnvironment } from "./environment.js";
import { MAX_STREAMED } from "./limits.js";

/** How long background processes may hold the output open after the shell has exited. */
const LINGER_MS = 1000;

async function run(command: string, cwd: string, { signal, output }: ToolContext): Promise<string> {
  const leftovers = new AbortController();
  const { child, status } = runCommand(command, {
    cwd,
    env: commandEnvironment(),
    signal: AbortSignal.any([signal, leftovers.signal]),
  });
  child.stdin.end();
  const printed = new CappedText();
  // What is reported is bounded, so it need not be awaited, and a slow reader cannot hold up the command.
  const take = (text: string): void => {
    const room = MAX_STREAMED - printed.length;
    printed.add(text);
    if (text.length <= room) void output(text);
    else if (room >= 0) void output("\n[output truncated: the command goes on]\n");
  };
  for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", take);
  let timer: NodeJS.Timeout | undefined;
  child.on("exit", () => {
    timer = setTimeout(() => leftovers.abort(), LINGER_MS);
  });
  const code = await status.finally(() => clearTimeout(timer));
  signal.throwIfAborted();
  if (leftovers.signal.aborted)
    printed.add("\n[the processes that it left in the background were told to stop]");
  if (code !== 0) throw new Error(`exit status ${code}\n${printed}`);
  return printed.toString();
}

export function runCommandTool(root: string): WorkspaceTool {
  const shell = process.platform === "win32" ? "cmd.exe" : "sh";
  return defineTool({
    name: "run_command",
    description: `Run a ${shell} command in the workspace root and return its output. It gets no input, and leaves nothing running.`,
    needsApproval: true,
    input: { command: textArgument("The command line").min(1) },
    run: ({ command }, context) => run(command, root, context),
  });
}
