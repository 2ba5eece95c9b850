import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { workspaceTools } from "../reference-impl/tools/index.js";

/** A directory with these files in it, which goes with the test. */
export function folder(files = {}) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "towline-")));
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  const at = (path) => join(root, path);
  const write = (path, content) => {
    mkdirSync(dirname(at(path)), { recursive: true });
    writeFileSync(at(path), content);
  };
  for (const [path, content] of Object.entries(files)) write(path, content);
  return { root, at, write, read: (path) => readFileSync(at(path), "utf8") };
}

/** Calls tools by name as one task would, unless `context` says otherwise. */
export function caller(tools) {
  const shared = { task: {}, signal: new AbortController().signal, output: async () => {} };
  return (name, input = {}, context = {}) =>
    tools.find((tool) => tool.name === name).run(input, { ...shared, ...context });
}

/** The workspace tools on a new directory, and the diffs that they report. */
export function workspace(files) {
  const made = folder(files);
  const diffs = [];
  const tools = workspaceTools({ root: made.root, onDiff: (diff) => diffs.push(diff) });
  return { ...made, diffs, tools, call: caller(tools) };
}

/** A command that ignores SIGTERM and runs until it is killed. It holds a socket, so its start and end can be awaited. */
export async function stubbornCommand() {
  const server = createServer().listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const started = once(server, "connection");
  const ended = started.then(([socket]) => once(socket.resume(), "close"));
  const script = `process.on("SIGTERM", () => {}); net.connect(${server.address().port}, "127.0.0.1")`;
  return { command: `"${process.execPath}" -e '${script}'`, started, ended };
}
