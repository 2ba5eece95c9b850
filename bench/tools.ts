// Times list_files and search on a tree, beside the programs that a user would reach for.
// Usage: node dist/bench/tools.js [DIRECTORY]
import { spawnSync } from "node:child_process";
import type { JsonObject } from "../reference-impl/client/index.js";
import { workspaceTools } from "../reference-impl/tools/index.js";

const RUNS = 5;
const root = process.argv[2] ?? "node_modules";
const tools = workspaceTools({ root });
const context = { task: {}, signal: new AbortController().signal, output: async () => {} };

function tool(name: string, input: JsonObject): () => unknown {
  return () => tools.find((offered) => offered.name === name)?.run(input, context);
}

function program(name: string, ...args: string[]): () => void {
  return () => {
    const { status, error } = spawnSync(name, args, { cwd: root, maxBuffer: 2 ** 28 });
    if (status !== 0 && status !== 1) throw error ?? new Error(`${name} exited with ${status}`);
  };
}

async function time(label: string, run: () => unknown): Promise<void> {
  const times: number[] = [];
  for (let i = 0; i < RUNS; i++) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  console.log(`${label}: ${times.sort((a, b) => a - b)[RUNS >> 1]?.toFixed(0)} ms`);
}

await time("list_files", tool("list_files", {}));
await time("find", program("find", ".", "-type", "f"));
for (const pattern of ["createSecureServer", "class [A-Z][a-z]+Timeout[A-Za-z]* "]) {
  await time(`search ${pattern}`, tool("search", { pattern }));
  await time("  grep -r", program("grep", "-rnIE", pattern, "."));
  await time("  git grep", program("git", "grep", "--no-index", "-nIE", pattern));
}
