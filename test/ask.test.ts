import { once } from "node:events";
import { existsSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { DiffRecorder } from "../cli/ask/diff-recorder.js";
import { TowlineError } from "../reference-impl/server/index.js";
import { towline } from "./cli.js";
import { MCP_COMMAND } from "./mcp-server.js";
import { barrier, CARRIERS, startServer, TOKEN } from "./pair.js";
import { folder, stubbornCommand } from "./workspace.js";

async function ask(task, args = [], { diffLog, files, project = folder(files) } = {}) {
  const { url } = await startServer({ task, diffs: diffLog });
  const run = towline(["ask", url, "do it", ...args], { cwd: project.root, env: { TOWLINE_TOKEN: TOKEN } });
  return { ...run, ...project };
}

function diffLogOf(entries, ready = () => {}) {
  return {
    async append({ workspace }, diffs) {
      await ready();
      return diffs.map(({ kind, path }) => entries.push([workspace, kind, path]));
    },
  };
}

async function fix({ tools, plan, validated, say }) {
  await plan(["edit", "check"]);
  await tools.call("read_file", { path: "f" });
  await tools.call("edit_file", { path: "f", old_text: "old", new_text: "new" });
  const { outcome, text } = await tools.call("run_command", { command: "cat f; exit 2" });
  await validated({ passed: false, check: "make", output: text });
  await say(["The check: ", outcome]);
}
const ALLOW = ["--allow", "edit_file", "--allow", "run_command"];
const events = (stdout) =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test.each(CARRIERS)(
  "over %s, the answer goes to stdout, the rest to stderr and the diff to the log",
  async (carrier) => {
    const entries = [];
    const project = folder({ "real/f": "old\n" });
    symlinkSync("real", project.at("link"));
    const args = [...ALLOW, "--carrier", carrier, "--workspace", "link"];
    const { status, stdout, stderr } = await (await ask(fix, args, { project, diffLog: diffLogOf(entries) }))
      .done;
    expect([status, stdout, project.read("real/f")]).toEqual([0, "The check: failure\n", "new\n"]);
    expect(entries).toEqual([[project.at("real"), "modify", "f"]]);
    expect(stderr.split("\n")).toEqual([
      ...["plan:", "  | 1. edit", "  | 2. check", "read_file #2: f", "edit_file #4: f"],
      ...['applied: modify "f"', "  | @@ -1,1 +1,1 @@", "  | -old", "  | +new"],
      ...["run_command #6: cat f; exit 2", "  | new", "run_command #6 failure: exit status 2"],
      ...["check failed: make", "  | exit status 2", "  | new", ""],
    ]);
  },
);

test("with no terminal, what is not allowed is denied with a hint, whatever stdin says", async () => {
  const { child, done, read } = await ask(fix, [], { files: { f: "old" } });
  child.stdin.end("y\ny\n");
  const { stdout, stderr } = await done;
  expect([stdout, read("f")]).toEqual(["The check: denied\n", "old"]);
  expect(stderr).toContain("--allow edit_file");
});

test("--json prints only events, and a server with no diff log is no failure", async () => {
  const { status, stdout, stderr } = await (await ask(fix, [...ALLOW, "--json"], { files: { f: "old" } }))
    .done;
  const all = events(stdout);
  expect(new Set(all.map(({ type }) => type))).toEqual(
    new Set(["plan", "tool", "diff", "validation", "text", "end"]),
  );
  expect([status, all.at(-1)]).toEqual([0, { type: "end", status: "done", unrecorded: 1 }]);
  expect(stderr).toContain("keeps no diff log");
});

test("a failed task exits with 1 and its cause", async () => {
  const task = () => Promise.reject(new TowlineError("unavailable", "no model"));
  const { status, stdout, stderr } = await (await ask(task, ["--json"])).done;
  expect([status, stderr]).toEqual([1, "towline: no model\n"]);
  expect(events(stdout)).toMatchObject([
    { status: "failed", error: { code: "unavailable", message: "no model" } },
  ]);
});

test.each([
  [["--allow", "edit"], "names no tool"],
  [["--workspace", "nowhere"], "not a directory"],
  [["--mcp", "a.b=x"], "cannot name an MCP server"],
])("%j is wrong usage", async (args, message) => {
  expect(await (await ask(fix, args)).done).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});

test("nothing that the agent says can drive the terminal, however it is split", async () => {
  const hostile = "\x1b[2J\x9b1m\x1b]0;t\x07\b\u202e\rx";
  const said = `a\r\n${hostile}\r`;
  const task = async ({ say, plan, validated, tools }) => {
    await plan([hostile]);
    await validated({ passed: false, check: hostile, output: hostile });
    await tools.call(hostile, {});
    await tools.call("write_file", { path: hostile, content: hostile });
    await tools.call("run_command", { command: `cat ./* # ${hostile}` });
    await say([...said]);
    throw new TowlineError("internal", hostile);
  };
  const text = await (await ask(task, ["--allow", "*"])).done;
  const json = await (await ask(task, ["--allow", "*", "--json"])).done;
  expect(text.stdout).toBe("a\r\n\\u001b[2J\\u009b1m\\u001b]0;t\\u0007\\u0008\\u202e\\u000dx\\u000d\n");
  for (const output of [text.stderr, json.stdout, json.stderr])
    expect(output).not.toMatch(/[^\P{Cc}\n]|\u202e/u);
  expect(
    events(json.stdout)
      .map((event) => (event.type === "text" ? event.text : ""))
      .join(""),
  ).toBe(said);
});

test("Ctrl-C cancels the task and ends its commands, and the diffs before it are recorded", async () => {
  const { command, started, ended } = await stubbornCommand();
  const cancelled = barrier();
  const entries = [];
  const task = async ({ tools, signal }) => {
    signal.addEventListener("abort", cancelled.resolve);
    await tools.call("write_file", { path: "f", content: "" });
    await tools.call("run_command", { command: `${command} & wait` });
  };
  const { child, done } = await ask(task, ["--allow", "*", "--json"], {
    diffLog: diffLogOf(entries, () => cancelled),
  });
  await started;
  child.kill("SIGINT");
  const { status, stdout } = await done;
  expect([status, events(stdout).at(-1)]).toEqual([130, { type: "end", status: "cancelled", unrecorded: 0 }]);
  expect(entries).toHaveLength(1);
  await ended;
});

test("a reader that goes away cancels the task", async () => {
  const task = async ({ say }) => {
    for (;;) await say("more\n".repeat(1000));
  };
  const { child, done } = await ask(task);
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect((await done).status).toBe(141);
});

test("diffs that are not confirmed in time are counted", async () => {
  const answers = [Promise.resolve(1), barrier()];
  const recorder = new DiffRecorder({ recordDiff: () => answers.shift() }, "w");
  recorder.record({});
  recorder.record({});
  const patience = new AbortController();
  const settled = recorder.settle(patience.signal);
  patience.abort();
  expect(await settled).toContain("did not confirm 1 of 2");
});

test("--conversation carries earlier turns, and leaves any other file alone", async () => {
  const project = folder({ talk: '\ufeff\r\n{"prompt":"p","answer":"a"}', notes: "my notes\n" });
  const task = ({ turns, say }) => say(turns.map(({ answer }) => `(${answer})`));
  const run = async (file) => (await ask(task, ["--conversation", file], { project })).done;
  expect((await run("talk")).stdout).toBe("(a)\n");
  expect((await run("talk")).stdout).toBe("(a)((a))\n");
  expect(await run("notes")).toMatchObject({ status: 1, stderr: expect.stringContaining("line 1 of notes") });
  expect([(await run("new")).status, existsSync(project.at("new")), project.read("notes")]).toEqual([
    0,
    true,
    "my notes\n",
  ]);
});

test("--mcp offers a server's tools, which need approval", async () => {
  const task = async ({ tools, say }) => {
    const results = [await tools.call("m__add", { a: 1, b: 2 }), await tools.call("m__token", {})];
    await say(`${results[0].text} ${results[1].outcome}`);
  };
  const { done } = await ask(task, ["--mcp", `m=${MCP_COMMAND}`, "--allow", "m__add"]);
  expect(await done).toMatchObject({ status: 0, stdout: "3 denied\n" });
});
